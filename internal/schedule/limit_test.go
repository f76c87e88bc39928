package schedule

import (
	"slices"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"crewctl.dev/crewctl/api/v1alpha1"
	"crewctl.dev/crewctl/internal/routing"
)

// The board is new, as after a restart, so all that it knows of the limit is in the stored attempt.
func TestRateLimitHoldsOnlyItsProviderUntilTheReset(t *testing.T) {
	now := time.Now()
	reset := now.Add(time.Hour)
	team := &v1alpha1.Team{Status: v1alpha1.TeamStatus{
		RunID: "run", Stage: v1alpha1.StageExec, Dispatching: true, Routing: routing.Snapshot(v1alpha1.Routing{}),
	}}
	board := NewBoard()
	board.Follow(team)
	var workers []*v1alpha1.Worker
	for name, provider := range map[string]v1alpha1.Provider{"limited": "claude", "same": "claude", "other": "codex"} {
		task := &v1alpha1.Task{ObjectMeta: metav1.ObjectMeta{Name: name}, Status: v1alpha1.TaskStatus{Phase: v1alpha1.TaskPending, RunID: "run"}}
		if task.Spec.Provider = provider; name == "limited" {
			task.Status.Attempts = []v1alpha1.Attempt{{Provider: provider, AttemptResult: v1alpha1.AttemptResult{
				Outcome: v1alpha1.OutcomeRateLimited, RetryAt: new(metav1.NewMicroTime(reset)),
			}}}
		}
		board.Observe(task)
		workers = append(workers, &v1alpha1.Worker{ObjectMeta: metav1.ObjectMeta{Name: name}, Status: v1alpha1.WorkerStatus{Phase: v1alpha1.WorkerIdle}})
	}
	for at, want := range map[time.Time][]string{now: {"other"}, reset: {"limited", "other", "same"}} {
		var started []string
		for _, change := range board.Assign(team, workers, at) {
			started = append(started, change.Task.Name)
		}
		if slices.Sort(started); !slices.Equal(started, want) {
			t.Errorf("after %s, %v start; want %v", at.Sub(now), started, want)
		}
	}
}
