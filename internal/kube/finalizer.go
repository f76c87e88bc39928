package kube

import (
	"context"

	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"crewctl.dev/crewctl/api/v1alpha1"
)

// SetFinalizer adds or removes crewctl's finalizer, if the object is still as given, and returns the new object.
func SetFinalizer[T client.Object](ctx context.Context, c client.Client, object T, present bool) (T, error) {
	changed := object.DeepCopyObject().(T)
	if present {
		controllerutil.AddFinalizer(changed, v1alpha1.Finalizer)
	} else {
		controllerutil.RemoveFinalizer(changed, v1alpha1.Finalizer)
	}
	return changed, c.Patch(ctx, changed, client.MergeFromWithOptions(object, client.MergeFromWithOptimisticLock{}))
}
