// Package worker reconciles Workers: it keeps each one hosted until it has answered a request to stop.
package worker

import (
	"context"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"crewctl.dev/crewctl/api/v1alpha1"
	"crewctl.dev/crewctl/internal/kube"
)

// Host is where runners run.
type Host interface {
	// Ensure starts a runner for the worker unless it has one. Failures in an earlier epoch of the team are forgiven.
	Ensure(ctx context.Context, worker *v1alpha1.Worker, epoch int64) (Hosting, error)
	// Evict kills the worker's runner. The next one saves its work.
	Evict(ctx context.Context, worker *v1alpha1.Worker) error
}

// Hosting is the state of a worker's runner.
type Hosting struct {
	// PID is 0 while there is no runner. Since is when it started, or was found.
	PID   int32
	Since time.Time
	// RetryAt is when a runner that died may be started again.
	RetryAt time.Time
	// GaveUp is the cause, once runners keep dying. Nothing of theirs runs any more.
	GaveUp string
}

// Reconciler reconciles Workers.
type Reconciler struct {
	Client client.Client
	View   kube.View
	Clock  clock.PassiveClock
	Host   Host
}

// Reconcile implements reconcile.Reconciler.
func (r *Reconciler) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	worker := r.View.Worker(request.NamespacedName)
	if worker == nil {
		return reconcile.Result{}, nil
	}
	wake, err := r.reconcile(ctx, worker)
	switch {
	case apierrors.IsConflict(err) || apierrors.IsNotFound(err):
		// The change that this pass had not seen is on its way, and brings another pass.
		return reconcile.Result{}, nil
	case err != nil || wake.IsZero():
		return reconcile.Result{}, err
	}
	return reconcile.Result{RequeueAfter: max(1, wake.Sub(r.Clock.Now()))}, nil
}

func (r *Reconciler) reconcile(ctx context.Context, worker *v1alpha1.Worker) (wake time.Time, err error) {
	deleted, held := worker.DeletionTimestamp != nil, controllerutil.ContainsFinalizer(worker, v1alpha1.Finalizer)
	if !deleted && !held || deleted && held && worker.Stopped() {
		_, err := kube.SetFinalizer(ctx, r.Client, worker, !deleted)
		return wake, err
	}
	seen := observation{
		worker: worker, team: r.View.Team(kube.TeamOf(worker)), tasks: r.View.Bound(client.ObjectKeyFromObject(worker)), now: r.Clock.Now(),
	}
	if seen.needsHost() {
		if seen.hosting, err = r.Host.Ensure(ctx, worker, seen.epoch()); err != nil {
			return wake, err
		}
	}
	status, evict, wake := seen.decide()
	if status != worker.Status {
		updated := worker.DeepCopy()
		updated.Status = status
		// The version check also proves that the worker has not answered meanwhile.
		if err := r.Client.Status().Update(ctx, updated); err != nil {
			return wake, err
		}
	}
	if evict {
		err = r.Host.Evict(ctx, worker)
	}
	return wake, err
}
