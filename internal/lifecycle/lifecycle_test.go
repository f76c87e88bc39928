package lifecycle_test

import (
	"testing"
	"time"

	"crewctl.dev/crewctl/api/v1alpha1"
	"crewctl.dev/crewctl/internal/lifecycle"
)

func newTeam() *v1alpha1.Team { return &v1alpha1.Team{Status: v1alpha1.TeamStatus{RunID: "run"}} }

func try(task *v1alpha1.Task, result v1alpha1.AttemptResult) {
	task.Status = lifecycle.Begin(task, newTeam(), v1alpha1.Attempt{WorkerObject: "worker"})
	task.Status = lifecycle.End(task.Status, lifecycle.Report{AttemptResult: result}, 3, time.Time{})
}

func TestWhichOutcomesStopATask(t *testing.T) {
	const never = 100
	for outcome, want := range map[v1alpha1.Outcome]struct {
		attempts   int32
		quarantine bool
	}{
		v1alpha1.OutcomeFailed: {3, true}, v1alpha1.OutcomeNoChange: {3, true}, v1alpha1.OutcomeSilent: {3, true},
		v1alpha1.OutcomeSucceeded: {1, false}, v1alpha1.OutcomeRejected: {1, false},
		v1alpha1.OutcomeConflict:    {lifecycle.MaxConflicts + 1, false},
		v1alpha1.OutcomeInterrupted: {never, false}, v1alpha1.OutcomeRateLimited: {never, false},
		v1alpha1.OutcomeHostLost: {never, false},
	} {
		task, tally := &v1alpha1.Task{}, lifecycle.NewTally()
		for lifecycle.Phase(task, &newTeam().Status) == v1alpha1.TaskPending && task.Status.Launches < never {
			try(task, v1alpha1.AttemptResult{Outcome: outcome})
		}
		tally.Add(&task.Status)
		afterOne := tally.Unfit("worker")
		tally.Add(&task.Status)
		if task.Status.Launches != want.attempts || afterOne || tally.Unfit("worker") != want.quarantine || len(task.Status.Attempts) > 50 {
			t.Errorf("%s: %d attempts with %d kept; unfit after one task %t, after two %t", outcome,
				task.Status.Launches, len(task.Status.Attempts), afterOne, tally.Unfit("worker"))
		}
	}
}

func TestWhatTheNextAttemptInherits(t *testing.T) {
	for _, c := range []struct {
		outcome                    v1alpha1.Outcome
		description, work, session string
	}{{v1alpha1.OutcomeHostLost, "", "saved", "talk"}, {v1alpha1.OutcomeFailed, "", "saved", ""}, {v1alpha1.OutcomeHostLost, "edited", "", ""}} {
		task := &v1alpha1.Task{}
		try(task, v1alpha1.AttemptResult{Outcome: c.outcome, Work: "saved", Session: "talk"})
		task.Spec.Description = c.description
		status := lifecycle.Begin(task, newTeam(), v1alpha1.Attempt{})
		if next := status.LastAttempt(); next.Work != c.work || next.Session != c.session {
			t.Errorf("%+v: the next attempt has work %q and session %q", c, next.Work, next.Session)
		}
	}
}

func TestRateLimitsBackOff(t *testing.T) {
	task := &v1alpha1.Task{}
	for i, seconds := range []time.Duration{10, 20, 40, 80, 160, 320, 600, 600} {
		if got := lifecycle.RateLimitDelay(&task.Status); got != seconds*time.Second {
			t.Errorf("after %d rate limits the wait is %s", i, got)
		}
		try(task, v1alpha1.AttemptResult{Outcome: v1alpha1.OutcomeRateLimited})
	}
}
