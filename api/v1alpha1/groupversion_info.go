// Package v1alpha1 holds the Team, Task, Worker and Message kinds.
//
// +kubebuilder:object:generate=true
// +groupName=crewctl.dev
package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// GroupVersion is the API group and version of every crewctl kind.
var GroupVersion = schema.GroupVersion{Group: "crewctl.dev", Version: "v1alpha1"}

// AddToScheme registers the crewctl kinds.
func AddToScheme(scheme *runtime.Scheme) error {
	scheme.AddKnownTypes(GroupVersion, &Team{}, &TeamList{}, &Task{}, &TaskList{}, &Worker{}, &WorkerList{}, &Message{}, &MessageList{})
	metav1.AddToGroupVersion(scheme, GroupVersion)
	return nil
}
