package driver

import (
	"fmt"
	"time"

	"crewctl.dev/crewctl/api/v1alpha1"
)

const (
	// busyShare is the inverse of the share of a core from which a process counts as working.
	busyShare = 50
	// sleepGap is the time between two observations from which the machine is taken to have slept.
	sleepGap = 15 * time.Second
)

// observation is what is known of an agent at one moment.
type observation struct {
	now     time.Time
	started bool
	// alive is true if there was a sign of life in the output since the last observation.
	alive bool
	// cpu is the running total of processor time that counts as work.
	cpu time.Duration
}

// verdict is the watchdog's decision. An empty outcome lets the agent go on.
type verdict struct {
	quiet   bool
	outcome v1alpha1.Outcome
	message string
}

// watchdog decides from observations alone.
type watchdog struct {
	limits         Timeouts
	last           observation
	elapsed, quiet time.Duration
	busyStart      bool
}

// interval is how often to observe.
func (t Timeouts) interval() time.Duration {
	interval := 3 * time.Second
	for _, limit := range []time.Duration{t.Startup, t.Nudge, t.Silence, t.Attempt} {
		if limit > 0 {
			interval = min(interval, limit/10)
		}
	}
	return max(interval, 10*time.Millisecond)
}

func (w *watchdog) observe(o observation) verdict {
	step := o.now.Sub(w.last.now)
	if step < 0 || step >= sleepGap {
		step = 0
	}
	used := o.cpu - w.last.cpu
	busy := used > 0 && used >= step/busyShare
	w.elapsed += step
	w.quiet += step
	if o.alive || busy || !w.last.started {
		w.quiet = 0
	}
	w.last = o
	// Every program is busy at first, so only the second half of the wait tells.
	w.busyStart = w.busyStart || busy && w.elapsed > w.limits.Startup/2

	startup := w.limits.Startup
	if w.busyStart {
		startup *= 2
	}
	switch {
	case !o.started && reached(w.elapsed, startup):
		return verdict{outcome: v1alpha1.OutcomeStartFailed,
			message: fmt.Sprintf("The agent did not start within %s (timeouts.startup).", startup)}
	case reached(w.elapsed, w.limits.Attempt):
		return verdict{outcome: v1alpha1.OutcomeTimedOut,
			message: fmt.Sprintf("The agent was still running after %s (timeouts.attempt).", w.limits.Attempt)}
	case reached(w.quiet, w.limits.Silence):
		return verdict{outcome: v1alpha1.OutcomeSilent,
			message: fmt.Sprintf("The agent gave no sign of life for %s (timeouts.silence).", w.limits.Silence)}
	}
	return verdict{quiet: reached(w.quiet, w.limits.Nudge)}
}

func reached(d, limit time.Duration) bool { return limit > 0 && d >= limit }
