package claude

import (
	"context"
	"os"
	"path/filepath"
	"runtime"
	"strings"

	"crewctl.dev/crewctl/internal/proc"
	"crewctl.dev/crewctl/internal/provider/driver"
)

// sandboxWorks tries the mechanism that Claude Code's sandbox uses. Having it installed is not enough: many
// containers and some distributions forbid its namespaces, and then every command would fail.
func sandboxWorks(ctx context.Context, request driver.Request) bool {
	var probe []string
	switch runtime.GOOS {
	case "linux":
		if _, err := proc.LookPath("socat", request.Env, request.Dir); err != nil {
			return false
		}
		probe = []string{"bwrap", "--unshare-user", "--unshare-net", "--unshare-pid", "--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc"}
	case "darwin":
		probe = []string{"/usr/bin/sandbox-exec", "-p", "(version 1)(allow default)"}
	default:
		return false
	}
	_, err := request.Probe(ctx, append(probe, "/bin/sh", "-c", ":")...)
	return err == nil
}

// Sandbox implements driver.Sandboxer.
func (Adapter) Sandbox(ctx context.Context, request driver.Request) string {
	switch {
	case sandboxWorks(ctx, request):
		return "works"
	case runtime.GOOS == "linux":
		return "does not work: it needs bwrap, socat and user namespaces"
	}
	return "does not work here"
}

// RemoveMountPoints removes the empty read-only files, such as .bashrc, with which the sandbox covers names
// that it protects. They stay if Claude Code is killed during a command, and would be saved as work. Git
// never checks out a read-only file.
func RemoveMountPoints(dir string) {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return
	}
	defer func() { _ = root.Close() }()
	for _, folder := range []string{".", ".claude"} {
		entries, _ := os.ReadDir(filepath.Join(dir, folder))
		for _, entry := range entries {
			name := filepath.Join(folder, entry.Name())
			if info, err := root.Lstat(name); err == nil && strings.HasPrefix(name, ".") && info.Mode() == 0o444 && info.Size() == 0 {
				_ = root.Remove(name)
			}
		}
	}
}
