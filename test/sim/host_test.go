package sim

import (
	"context"
	"errors"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"crewctl.dev/crewctl/api/v1alpha1"
	"crewctl.dev/crewctl/controllers/worker"
)

// host follows the process host: one runner for a team, adopted after a restart, and given up on after eight deaths.
type host struct {
	w        *world
	hostings map[string]*hosting
	onExit   func(types.NamespacedName)
}

type hosting struct {
	worker.Hosting
	epoch  int64
	deaths int
}

func (h *host) Notify(onExit func(types.NamespacedName)) { h.onExit = onExit }

func (h *host) Ensure(_ context.Context, hosted *v1alpha1.Worker, epoch int64) (worker.Hosting, error) {
	w, team := h.w, hosted.Spec.Team
	if w.crashed {
		return worker.Hosting{}, errors.New("the process is dead")
	}
	state := h.hostings[team]
	if state == nil || state.PID == 0 && state.epoch != epoch {
		state = &hosting{}
		h.hostings[team] = state
	}
	if state.epoch = epoch; state.PID == 0 && state.GaveUp == "" && !w.now.Before(state.RetryAt) {
		state.Hosting = worker.Hosting{PID: w.machine(team).adoptOrStart(), Since: w.now}
	}
	return state.Hosting, nil
}

func (h *host) Evict(_ context.Context, hosted *v1alpha1.Worker) error {
	if m := h.w.machine(hosted.Spec.Team); m.runner != nil && !h.w.crashed {
		m.exit("is evicted", true)
	}
	return nil
}

func (h *host) exited(m *machine, died bool) {
	w, state := h.w, h.hostings[m.team]
	if state == nil || state.PID == 0 || w.crashed {
		return
	}
	if !died || w.Since(state.Since) > time.Second {
		state.deaths = 0
	}
	state.Hosting = worker.Hosting{RetryAt: w.now.Add(25 * time.Millisecond)}
	if died {
		state.RetryAt = w.now.Add(10 * time.Millisecond << state.deaths)
		if state.deaths++; state.deaths >= 8 {
			state.Hosting, m.agents = worker.Hosting{GaveUp: "its runner keeps failing"}, nil
			w.count("host given up")
		}
	}
	h.onExit(keyOf(m.team))
}

// machine is what outlives a team's runners: the workers' journals, and the agents that a dead runner left.
type machine struct {
	w        *world
	team     string
	runner   *runner
	journals map[string]*attempt
	agents   []*attempt
	// failedStarts is how many more runners will die as they start.
	failedStarts int
}

func (w *world) machine(team string) *machine {
	if i := slices.IndexFunc(w.machines, func(m *machine) bool { return m.team == team }); i >= 0 {
		return w.machines[i]
	}
	w.machines = append(w.machines, &machine{w: w, team: team, journals: map[string]*attempt{}})
	return w.machines[len(w.machines)-1]
}

func (m *machine) adoptOrStart() (pid int32) {
	if w := m.w; m.runner == nil {
		if m.failedStarts == 0 && w.fault(w.odds.brokenHost) {
			m.failedStarts = pick(w, 1, 3, 12, 20)
		}
		m.runner = &runner{machine: m, pid: int32(w.steps), upAt: w.now.Add(w.upTo(40 * time.Millisecond))}
	}
	return m.runner.pid
}

func (m *machine) exit(how string, died bool) {
	m.w.logf("the runner of %s %s", m.team, how)
	m.runner = nil
	m.w.host.exited(m, died)
}

func (m *machine) offer(offer offerFunc) {
	if r := m.runner; r != nil && r.mirror == nil {
		offer(r.upAt, r.start)
	} else if r != nil {
		r.offer(offer)
	}
}
