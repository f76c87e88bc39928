package proc

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"time"
)

const (
	// grace is the time between SIGTERM and SIGKILL.
	grace = 5 * time.Second
	// killPatience bounds the wait for a process that SIGKILL does not end, such as one stuck on a disk.
	killPatience = 5 * time.Second

	firstPause, longestPause = 100 * time.Microsecond, 5 * time.Millisecond
)

// ErrSurvivor says that a process is still there after SIGKILL.
var ErrSurvivor = errors.New("a process could not be killed")

// finder lists the live processes to end. Those in known were proved to be owned earlier, perhaps through a
// parent that has died since.
type finder func(known map[identity]bool) ([]entry, error)

// end signals what find lists until it lists nothing, and returns all that it met. Closing hurry ends the
// grace period.
func end(find finder, hurry <-chan struct{}) ([]Found, error) {
	var met []Found
	known := map[identity]bool{}
	deadline := time.Now().Add(grace)
	for killing := false; ; {
		live, err := find(known)
		if err != nil || len(live) == 0 {
			return met, err
		}
		if killing && time.Now().After(deadline) {
			return met, fmt.Errorf("%w: pid %d", ErrSurvivor, live[0].pid)
		}
		if !killing && (closed(hurry) || time.Now().After(deadline)) {
			killing, hurry, deadline = true, nil, time.Now().Add(killPatience)
		}
		for _, e := range live {
			if !known[e.identity] {
				known[e.identity], met = true, append(met, describe(e))
			}
		}
		for _, e := range live {
			send(e.identity, killing)
		}
		awaitExit(live, deadline, hurry)
	}
}

func closed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}

// send takes a handle (a pidfd on Linux) before it compares the start time, so a reused pid is never hit.
func send(id identity, kill bool) {
	process, err := os.FindProcess(id.pid)
	if err != nil {
		return
	}
	defer func() { _ = process.Release() }()
	if _, running := id.current(); !running {
		return
	}
	if kill {
		_ = process.Kill()
	} else {
		askToExit(process)
	}
}

func awaitExit(live []entry, deadline time.Time, hurry <-chan struct{}) {
	for pause := firstPause; time.Now().Before(deadline); pause = min(2*pause, longestPause) {
		select {
		case <-hurry:
			return
		case <-time.After(pause):
		}
		first := slices.IndexFunc(live, func(e entry) bool {
			_, running := e.current()
			return running
		})
		if first < 0 {
			return
		}
		live = live[first:]
	}
}
