package soak

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"syscall"

	"crewctl.dev/crewctl/test/harness"
)

// signal reaches only a process of this world. The handle is taken first, so the pid cannot become another's.
func signal(w *harness.World, pid int, sig syscall.Signal) (sent bool) {
	process, err := os.FindProcess(pid)
	if err != nil {
		return false
	}
	defer func() { _ = process.Release() }()
	env := strings.Split(w.Read(fmt.Sprintf("/proc/%d/environ", pid)), "\x00")
	return slices.Contains(env, "CONTROL="+w.Control) && process.Signal(sig) == nil
}
