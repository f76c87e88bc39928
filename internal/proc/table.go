package proc

import (
	"cmp"
	"context"
	"errors"
	"os"
	"slices"
	"strings"
	"time"
)

// identity tells a process from a later one with the same pid.
type identity struct {
	pid int
	// born is the start time, in the system's own unit.
	born int64
}

// entry is one row of the process table.
type entry struct {
	identity
	parent, session int
	dead            bool
	// reapedCPU is the time of the children that the process has waited for.
	cpu, reapedCPU time.Duration
}

// current returns the process's row, if it is still running.
func (id identity) current() (entry, bool) {
	e, ok := inspect(id.pid)
	return e, ok && e.identity == id && !e.dead
}

func under(mark, prefix string) bool {
	return mark == prefix || strings.HasPrefix(mark, prefix+"/")
}

// scan reads the whole process table, and returns the live processes that are owned.
func scan(owned func(entry) bool) ([]entry, error) {
	var table []entry
	roots := map[int]bool{}
	seen := map[int]bool{os.Getpid(): true}
	// A process can fork and exit between the listing and its turn, so list until nothing is new.
	for range maxListings {
		pids, err := allPIDs()
		if err != nil {
			return nil, err
		}
		known := len(seen)
		for _, pid := range pids {
			if seen[pid] {
				continue
			}
			seen[pid] = true
			if e, ok := inspect(pid); ok && !e.dead {
				table, roots[pid] = append(table, e), owned(e)
			}
		}
		if len(seen) == known {
			break
		}
	}
	self, _ := inspect(os.Getpid())
	return family(table, roots, self.session), nil
}

// maxListings bounds a search on a machine where other processes never stop appearing.
const maxListings = 20

// family returns the roots with their descendants. The members of a session descend from its leader,
// whoever their parent is now; the caller's own session is spared that inference.
func family(table []entry, roots map[int]bool, callerSession int) []entry {
	var found []entry
	heirs := map[int][]entry{}
	for _, e := range table {
		if roots[e.pid] {
			found = append(found, e)
			continue
		}
		heirs[e.parent] = append(heirs[e.parent], e)
		if e.session != callerSession {
			heirs[e.session] = append(heirs[e.session], e)
		}
	}
	taken := map[int]bool{}
	for i := 0; i < len(found); i++ {
		for _, heir := range heirs[found[i].pid] {
			// One that is older than its parent had another parent with that pid.
			if !taken[heir.pid] && heir.born >= found[i].born {
				taken[heir.pid], found = true, append(found, heir)
			}
		}
	}
	return found
}

// scanMembers finds the tree by reading the whole process table.
func (p *Process) scanMembers(known map[identity]bool) ([]entry, error) {
	return scan(func(e entry) bool {
		return e.born >= p.leader.born &&
			(e.identity == p.leader.identity || known[e.identity] || p.inSession(e) || under(markOf(e.pid), p.mark))
	})
}

// inSession reports whether e is in the session that the program was started in.
func (p *Process) inSession(e entry) bool {
	if e.session != p.leader.pid {
		return false
	}
	holder, inUse := inspect(p.leader.pid)
	return !inUse || holder.identity == p.leader.identity
}

// Found is a process that a mark proves to be crewctl's.
type Found struct {
	PID int32
	// Mark is empty for a descendant that has cleared its environment.
	Mark    string
	Command string
}

func describe(e entry) Found {
	return Found{PID: int32(e.pid), Mark: markOf(e.pid), Command: commandOf(e.pid)}
}

func marked(prefix string) finder {
	prefix = strings.TrimSuffix(prefix, "/")
	return func(known map[identity]bool) ([]entry, error) {
		if prefix == "" {
			return nil, errors.New("an empty mark proves nothing")
		}
		return scan(func(e entry) bool { return known[e.identity] || under(markOf(e.pid), prefix) })
	}
}

// Find lists the processes whose mark is markPrefix or lies under it, and their descendants, but never the
// caller.
func Find(markPrefix string) ([]Found, error) {
	entries, err := marked(markPrefix)(nil)
	var found []Found
	for _, e := range entries {
		found = append(found, describe(e))
	}
	return byPID(found), err
}

// Reap ends what Find lists, and returns it. If ctx ends, the wait between SIGTERM and SIGKILL is cut short.
func Reap(ctx context.Context, markPrefix string) ([]Found, error) {
	found, err := end(marked(markPrefix), ctx.Done())
	return byPID(found), err
}

func byPID(found []Found) []Found {
	slices.SortFunc(found, func(a, b Found) int { return cmp.Compare(a.PID, b.PID) })
	return found
}
