package home

import (
	"crypto/sha256"
	"fmt"
	"io"
	"os"
	"slices"
	"time"

	"github.com/shirou/gopsutil/v4/process"
)

// startTolerance allows for start times being worked out from a boot time that
// is known only to the second.
const startTolerance = 1500 * time.Millisecond

// processID tells a process from a later one that was given its pid.
type processID struct {
	PID     int       `json:"pid"`
	Started time.Time `json:"started"`
}

func identify(pid int) (processID, error) {
	started, err := (&process.Process{Pid: int32(pid)}).CreateTime()
	return processID{PID: pid, Started: time.UnixMilli(started)}, err
}

// runsElsewhere reports whether id is a live process other than this one.
func (id processID) runsElsewhere() bool {
	if id.PID <= 0 || id.PID == os.Getpid() {
		return false
	}
	current, err := identify(id.PID)
	if err != nil || current.Started.Sub(id.Started).Abs() > startTolerance {
		return false
	}
	// Windows has no status to report, and no zombies.
	status, _ := (&process.Process{Pid: int32(id.PID)}).Status()
	return !slices.Contains(status, process.Zombie)
}

func (id processID) kill() error { return (&process.Process{Pid: int32(id.PID)}).Kill() }

// executableBuild identifies the binary that a server started now would run.
// The linker puts a hash of the whole build near the start of the file, so
// copies of one build agree, and the rest need not be read.
func executableBuild() (string, error) {
	path, err := os.Executable()
	if err != nil {
		return "", err
	}
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer file.Close() //nolint:errcheck // Only read.
	hash := sha256.New()
	if _, err := io.Copy(hash, io.LimitReader(file, 64<<10)); err != nil {
		return "", err
	}
	return fmt.Sprintf("%x", hash.Sum(nil)[:12]), nil
}
