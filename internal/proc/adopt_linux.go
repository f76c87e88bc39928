package proc

import (
	"fmt"
	"os"
	"os/signal"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// adoption is a variable of the package because being a subreaper is a fact about the whole process.
var adoption struct {
	once sync.Once
	err  error
	// enabled is set when all our orphans are listed as our children.
	enabled atomic.Bool
	// starting is held for reading from a fork until the program is in running.
	starting sync.RWMutex
	// running holds, as keys, the *Process values that have not begun to end.
	running sync.Map
}

// zombieDelay gathers exits, so that a busy caller does not pay for a search after each of its children.
const zombieDelay = 100 * time.Millisecond

// AdoptOrphans makes the caller the parent of every orphan among its descendants, and reaps those that exit.
// Ending a program then needs no search of the process table, and finds orphans that have no mark.
//
// Children that the caller starts with os/exec are left alone until it waits for them or releases them. One
// that it starts in a new session and releases needs a mark of its own, or it looks like such an orphan.
func AdoptOrphans() error {
	adoption.once.Do(func() {
		if _, err := fosterChildren(); err != nil || !hasHandles() {
			return // This kernel cannot tell orphans from os/exec's children, so marks have to do.
		}
		if err := unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0); err != nil {
			adoption.err = fmt.Errorf("becoming a subreaper: %w", err)
			return
		}
		exits := make(chan os.Signal, 1)
		signal.Notify(exits, syscall.SIGCHLD)
		go func() {
			for range exits {
				time.Sleep(zombieDelay)
				reapZombies()
			}
		}()
		adoption.enabled.Store(true)
	})
	return adoption.err
}

// fosterChildren lists the children of our first thread, to which the kernel gives all orphans. Children
// that this thread happened to start are among them.
func fosterChildren() ([]int, error) { return childrenOfThread(os.Getpid(), os.Getpid()) }

// hasHandles reports whether package os keeps a pidfd for each child, and whether awaited can see it.
func hasHandles() bool {
	self, err := os.FindProcess(os.Getpid())
	if err != nil {
		return false
	}
	defer func() { _ = self.Release() }()
	return awaited()[os.Getpid()]
}

// awaited returns the processes for which we hold a pidfd: other code is going to wait for those. It
// returns nil if that cannot be told.
func awaited() map[int]bool {
	files := openFiles(os.Getpid())
	if len(files) == 0 {
		return nil
	}
	pids := map[int]bool{}
	for fd, target := range files {
		if !strings.Contains(target, "pidfd") {
			continue
		}
		info, err := os.ReadFile(procPath(os.Getpid(), "fdinfo/"+fd))
		if err != nil && !os.IsNotExist(err) {
			return nil
		}
		_, rest, _ := strings.Cut(string(info), "\nPid:")
		line, _, _ := strings.Cut(rest, "\n")
		for _, pid := range numbers(strings.Fields(line)) {
			pids[pid] = true
		}
	}
	return pids
}

func reapZombies() {
	children, _ := fosterChildren()
	zombies := slices.DeleteFunc(children, func(pid int) bool {
		e, ok := inspect(pid)
		return !ok || !e.dead
	})
	if len(zombies) == 0 {
		return
	}
	others := awaited()
	for _, pid := range zombies {
		if others != nil && !others[pid] {
			_, _ = unix.Wait4(pid, nil, unix.WNOHANG, nil)
		}
	}
}

// enrol runs start, and records the program as one that orphans may belong to.
func (p *Process) enrol(start func() error) error {
	adoption.starting.RLock()
	defer adoption.starting.RUnlock()
	if err := start(); err != nil {
		return err
	}
	adoption.running.Store(p, nil)
	return nil
}

func (p *Process) withdraw() { adoption.running.Delete(p) }

// members lists the live processes of the tree: the program, its orphans, and their descendants.
func (p *Process) members(known map[identity]bool) ([]entry, error) {
	if !adoption.enabled.Load() {
		return p.scanMembers(known)
	}
	var found []entry
	taken := map[int]bool{}
	var take func(entry)
	take = func(e entry) {
		if e.dead || taken[e.pid] {
			return
		}
		taken[e.pid], found = true, append(found, e)
		for _, pid := range childrenOf(e.pid) {
			if child, ok := inspect(pid); ok && child.parent == e.pid {
				take(child)
			}
		}
	}
	if leader, running := p.leader.current(); running {
		take(leader)
	}
	// A child that exits while we look hands its own children to us, so list until nothing is new.
	seen := map[int]bool{}
	for range maxListings {
		children, err := fosterChildren()
		if err != nil {
			return p.scanMembers(known)
		}
		before := len(seen)
		for _, pid := range children {
			if seen[pid] {
				continue
			}
			seen[pid] = true
			if e, ok := inspect(pid); ok && !e.dead && (known[e.identity] || p.owns(e)) {
				take(e)
			}
		}
		if len(seen) == before {
			break
		}
	}
	return found, nil
}

// owns reports whether a child of ours is an orphan of this program.
func (p *Process) owns(child entry) bool {
	if child.born < p.leader.born {
		return false
	}
	if p.inSession(child) {
		return true
	}
	if session, _ := unix.Getsid(0); child.session == session {
		return false // Programs start in a new session, and there is no way back.
	}
	mark, err := readMark(child.pid)
	if mark != "" {
		return under(mark, p.mark)
	}
	if others := awaited(); others == nil || others[child.pid] {
		return false
	}
	// An environment that cannot be read may hold someone else's mark.
	return err == nil && (p.sharesOutput(child) || !p.hasRival(child))
}

func (p *Process) sharesOutput(e entry) bool {
	files := openFiles(e.pid)
	for _, output := range p.streams.outputs {
		info, err := output.Stat()
		if err != nil {
			continue
		}
		pipe := fmt.Sprintf("pipe:[%d]", info.Sys().(*syscall.Stat_t).Ino)
		for _, target := range files {
			if target == pipe {
				return true
			}
		}
	}
	return false
}

// hasRival reports whether another running program is old enough to have started the orphan. If so the
// orphan is left for the last of them to end.
func (p *Process) hasRival(orphan entry) bool {
	adoption.starting.Lock()
	defer adoption.starting.Unlock()
	for key := range adoption.running.Range {
		if other := key.(*Process); other != p && other.leader.born <= orphan.born {
			return true
		}
	}
	return false
}
