// Package runnerdir is the folder through which a team's local runner and those who start or look for it know of each
// other: its lock, its pid, its log and the marks of its processes.
package runnerdir

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"time"

	"github.com/gofrs/flock"
	"k8s.io/apimachinery/pkg/types"

	"crewctl.dev/crewctl/internal/layout"
	"crewctl.dev/crewctl/internal/text"
)

// ErrTaken means that the team has a runner already.
var ErrTaken = errors.New("the team has a runner already")

// Dir is the folder of one team's runner.
type Dir struct {
	Path     string
	stateDir string
	team     types.NamespacedName
}

// For returns the folder of a team's runner. It creates nothing.
func For(stateDir string, team types.NamespacedName) Dir {
	return Dir{layout.Runner(stateDir, team.Namespace, team.Name), stateDir, team}
}

// Prepare makes the folder, but never a state directory that was removed.
func (d Dir) Prepare() error {
	if _, err := os.Stat(d.stateDir); err != nil {
		return err
	}
	return os.MkdirAll(d.Path, 0o700)
}

func (d Dir) mark() string {
	return "crewctl-" + text.Hash(d.Path) + text.Hash(d.Path, d.team.String())
}

// RunnerMark is the mark of the runner itself.
func (d Dir) RunnerMark() string { return d.mark() + "/runner" }

// WorkMark is the mark under which all the processes that any runner of this team starts lie.
func (d Dir) WorkMark() string { return d.mark() + "/work" }

// Log is where the runner's own output goes.
func (d Dir) Log() string { return filepath.Join(d.Path, "runner.log") }

// Receipts is the record of the messages that were delivered.
func (d Dir) Receipts() string { return filepath.Join(d.Path, "receipts") }

// Journal is the record of a worker's attempt in flight.
func (d Dir) Journal(worker string) string {
	return filepath.Join(d.Path, text.Slug(worker, 100)+"-"+text.Hash(worker)+".jsonl")
}

func (d Dir) lock() *flock.Flock { return flock.New(filepath.Join(d.Path, "runner.lock")) }

// Take makes this process the team's runner, until release is called or the process ends.
func (d Dir) Take(ctx context.Context) (release func(), err error) {
	if err := d.Prepare(); err != nil {
		return nil, err
	}
	// Whoever asks if a runner is alive holds the lock for a moment.
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	lock := d.lock()
	if taken, err := lock.TryLockContext(ctx, time.Millisecond); ctx.Err() != nil && !taken {
		return nil, ErrTaken
	} else if err != nil {
		return nil, err
	}
	release = func() { _ = lock.Close() }
	if err := os.WriteFile(filepath.Join(d.Path, "runner.pid"), strconv.AppendInt(nil, int64(os.Getpid()), 10), 0o600); err != nil {
		release()
		return nil, err
	}
	return release, nil
}

// Alive reports whether a runner holds the folder and, if so, the pid that it wrote. The pid is only for showing.
func (d Dir) Alive() (pid int32, alive bool, err error) {
	lock := d.lock()
	defer func() { _ = lock.Close() }()
	if free, err := lock.TryRLock(); errors.Is(err, fs.ErrNotExist) {
		return 0, false, nil
	} else if free || err != nil {
		return 0, false, err
	}
	written, _ := os.ReadFile(filepath.Join(d.Path, "runner.pid"))
	number, _ := strconv.ParseInt(string(written), 10, 32)
	return int32(number), true, nil
}

// AwaitExit blocks until no runner holds the folder.
func (d Dir) AwaitExit() error {
	lock := d.lock()
	return errors.Join(lock.RLock(), lock.Close())
}
