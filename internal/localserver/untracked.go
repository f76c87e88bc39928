package localserver

import (
	"context"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apiserver/pkg/admission"

	"crewctl.dev/crewctl/api/v1alpha1"
)

// untracked creates a team's own children with no record of who manages which field. That record is half the size of
// such an object, and keeping it up is the dearest part of a write. The API machinery begins it again if anyone applies
// to the object.
type untracked struct{}

// Handles implements admission.Interface.
func (untracked) Handles(operation admission.Operation) bool { return operation == admission.Create }

// Admit implements admission.MutationInterface.
func (untracked) Admit(_ context.Context, attributes admission.Attributes, _ admission.ObjectInterfaces) error {
	if object, ok := attributes.GetObject().(metav1.Object); ok {
		if owner := metav1.GetControllerOf(object); owner != nil && owner.APIVersion == v1alpha1.GroupVersion.String() {
			object.SetManagedFields(nil)
		}
	}
	return nil
}
