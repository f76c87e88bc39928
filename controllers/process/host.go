// Package process hosts a team's workers in one local process, which outlives the server that started it.
package process

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"crewctl.dev/crewctl/api/v1alpha1"
	"crewctl.dev/crewctl/controllers/worker"
	"crewctl.dev/crewctl/internal/kube"
	"crewctl.dev/crewctl/internal/proc"
	"crewctl.dev/crewctl/internal/runnerdir"
	"crewctl.dev/crewctl/internal/text"
)

const (
	// A runner that lives this long has started properly.
	settled = time.Second
	// mostDeaths is how many runners in a row may die young.
	mostDeaths   = 8
	firstBackOff = 10 * time.Millisecond
	// afterExit gives the last words of a runner that has finished the time to arrive, so that it is not started again.
	afterExit = 25 * time.Millisecond
)

// Host implements worker.Host.
type Host struct {
	StateDir string
	// Command returns the argv and the environment of a team's runner.
	Command func(team types.NamespacedName) (argv, env []string)

	mu      sync.Mutex
	runners map[types.NamespacedName]*runner
	onExit  func(team types.NamespacedName)
}

type runner struct {
	worker.Hosting
	epoch  int64
	deaths int
}

// Notify sets the function that is called when a team's runner has exited.
func (h *Host) Notify(onExit func(team types.NamespacedName)) { h.onExit = onExit }

// Ensure implements worker.Host. A runner that an earlier server started is adopted.
func (h *Host) Ensure(_ context.Context, w *v1alpha1.Worker, epoch int64) (worker.Hosting, error) {
	team := kube.TeamOf(w)
	h.mu.Lock()
	defer h.mu.Unlock()
	r := h.runners[team]
	if r == nil || r.PID == 0 && r.epoch != epoch {
		if h.runners == nil {
			h.runners = map[types.NamespacedName]*runner{}
		}
		r = &runner{}
		h.runners[team] = r
	}
	if r.epoch = epoch; r.PID != 0 || r.GaveUp != "" || time.Now().Before(r.RetryAt) {
		return r.Hosting, nil
	}
	dir := runnerdir.For(h.StateDir, team)
	pid, wait, err := h.adoptOrStart(dir, team)
	if err != nil {
		r.died(err)
		return r.Hosting, nil
	}
	r.Hosting = worker.Hosting{PID: pid, Since: time.Now()}
	go h.follow(team, r, wait)
	return r.Hosting, nil
}

func (h *Host) adoptOrStart(dir runnerdir.Dir, team types.NamespacedName) (pid int32, wait func() error, err error) {
	if pid, alive, err := dir.Alive(); err != nil || alive {
		if err == nil && pid == 0 {
			err = errors.New("a runner is just starting")
		}
		return pid, dir.AwaitExit, err
	}
	if err := dir.Prepare(); err != nil {
		return 0, nil, err
	}
	output, err := os.OpenFile(dir.Log(), os.O_WRONLY|os.O_CREATE|os.O_TRUNC|os.O_APPEND, 0o600)
	if err != nil {
		return 0, nil, err
	}
	defer func() { _ = output.Close() }()
	argv, env := h.Command(team)
	command := exec.Command(argv[0], argv[1:]...)
	command.Env = append(slices.Clip(env), proc.MarkVariable+"="+dir.RunnerMark())
	command.Dir, command.Stdout, command.Stderr, command.SysProcAttr = dir.Path, output, output, proc.Detached()
	if err := command.Start(); err != nil {
		return 0, nil, err
	}
	return int32(command.Process.Pid), func() error {
		err := command.Wait()
		if said, _ := os.ReadFile(dir.Log()); err != nil && len(said) > 0 {
			err = fmt.Errorf("%w: %s", err, text.Line(text.Tail(string(said), 400), 400))
		}
		return err
	}, nil
}

func (h *Host) follow(team types.NamespacedName, r *runner, wait func() error) {
	err := wait()
	h.mu.Lock()
	lastStraw := err != nil && r.deaths+1 >= mostDeaths
	h.mu.Unlock()
	if lastStraw {
		// No next runner may come to end what this one left.
		_, reapErr := proc.Reap(context.Background(), runnerdir.For(h.StateDir, team).WorkMark())
		err = errors.Join(err, reapErr)
	}
	h.mu.Lock()
	if err == nil || time.Since(r.Since) > settled {
		r.deaths = 0
	}
	if r.PID, r.RetryAt = 0, time.Now().Add(afterExit); err != nil {
		r.died(err)
	}
	h.mu.Unlock()
	h.onExit(team)
}

func (r *runner) died(cause error) {
	if r.deaths++; r.deaths >= mostDeaths {
		r.Hosting = worker.Hosting{GaveUp: fmt.Sprintf("its runner failed %d times in a row: %v", r.deaths, cause)}
		return
	}
	r.Hosting = worker.Hosting{RetryAt: time.Now().Add(firstBackOff << (r.deaths - 1))}
}

// Evict implements worker.Host. It kills only a process that carries the runner's mark.
func (h *Host) Evict(_ context.Context, w *v1alpha1.Worker) error {
	dir := runnerdir.For(h.StateDir, kube.TeamOf(w))
	pid, alive, err := dir.Alive()
	if !alive {
		return err
	}
	// Found first, the process is held by a handle, so the pid cannot be another's by the time of the signal.
	process, err := os.FindProcess(int(pid))
	if err != nil {
		return err
	}
	defer func() { _ = process.Release() }()
	marked, err := proc.Find(dir.RunnerMark())
	if slices.ContainsFunc(marked, func(found proc.Found) bool { return found.PID == pid && found.Mark == dir.RunnerMark() }) {
		return process.Kill()
	}
	return err
}
