// Package binder binds Tasks to Workers. It is the only writer of a Task's status while no attempt runs.
package binder

import (
	"context"
	"slices"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"crewctl.dev/crewctl/api/v1alpha1"
	"crewctl.dev/crewctl/internal/kube"
	"crewctl.dev/crewctl/internal/schedule"
)

// tidyBatch is how many explanations a pass writes before it looks again for a task to start.
const tidyBatch = 4

// Reconciler reconciles the tasks of one team at a time. Its requests name a team, which need not exist.
type Reconciler struct {
	Client client.Client
	View   kube.View
	Clock  clock.PassiveClock

	mu     sync.Mutex
	boards map[types.NamespacedName]*schedule.Board
}

// Observe must be told of every change to a Task; after is nil for one that has gone. It reports whether the team now
// has nothing running or ready, and how many tasks it has.
func (r *Reconciler) Observe(before, after *v1alpha1.Task) (quiet bool, tasks int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if before != nil && (after == nil || after.UID != before.UID) {
		board := r.board(kube.TeamOf(before))
		board.Forget(before.Name)
		quiet, tasks = board.Quiet(), board.Len()
	}
	if after != nil {
		board := r.board(kube.TeamOf(after))
		observe(board, after)
		quiet, tasks = board.Quiet(), board.Len()
	}
	return quiet, tasks
}

// observe never lets the board go back: it learns of the binder's own writes before the watch brings them.
func observe(board *schedule.Board, task *v1alpha1.Task) {
	if known := board.Task(task.Name); known == nil || kube.Older(known.ResourceVersion, task.ResourceVersion) {
		board.Observe(task)
	}
}

func (r *Reconciler) board(team types.NamespacedName) *schedule.Board {
	if r.boards[team] == nil {
		if r.boards == nil {
			r.boards = map[types.NamespacedName]*schedule.Board{}
		}
		r.boards[team] = schedule.NewBoard()
		r.boards[team].Follow(r.View.Team(team))
	}
	return r.boards[team]
}

// Reconcile implements reconcile.Reconciler.
func (r *Reconciler) Reconcile(ctx context.Context, request reconcile.Request) (result reconcile.Result, err error) {
	key, now := request.NamespacedName, r.Clock.Now()
	r.mu.Lock()
	team, workers, board := r.View.Team(key), r.View.Workers(key), r.board(key)
	board.Follow(team)
	changes := slices.Concat(board.Release(workers, now), board.Assign(team, workers, now))
	if len(changes) == 0 {
		changes = board.Tidy(tidyBatch)
	}
	if reset := board.NextReset(now); !reset.IsZero() {
		result.RequeueAfter = reset.Sub(now)
	}
	if board.Len() == 0 {
		delete(r.boards, key)
	}
	r.mu.Unlock()

	// Each write comes back as an event, which brings the next pass.
	for _, change := range changes {
		task := change.Task.DeepCopy()
		task.Status, task.ManagedFields = *change.Status.DeepCopy(), nil
		if err := r.Client.Status().Update(ctx, task); apierrors.IsConflict(err) || apierrors.IsNotFound(err) {
			continue
		} else if err != nil {
			return reconcile.Result{}, err
		}
		r.mu.Lock()
		if known := board.Task(task.Name); known != nil && known.UID == task.UID {
			observe(board, task)
		}
		r.mu.Unlock()
	}
	return result, nil
}
