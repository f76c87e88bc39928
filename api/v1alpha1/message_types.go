package v1alpha1

import (
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Addresses that are not a worker's short name.
const (
	// Lead is the team's orchestrator, and the name of the Worker on which it answers.
	Lead = "lead"
	// Everyone is each worker that the team has when the message is sent.
	Everyone = "all"
	// Person is whoever runs the team.
	Person = "user"
)

// MessageSpec is who says what to whom.
// +kubebuilder:validation:XValidation:rule="self == oldSelf",message="a message cannot be changed once it is sent"
// +kubebuilder:validation:XValidation:rule="self.to != 'all' || self.from in ['lead', 'user']",message="only the lead and people may write to all",fieldPath=".to"
type MessageSpec struct {
	// Team is the name of a Team in the same namespace.
	// +kubebuilder:validation:MaxLength=63
	// +kubebuilder:validation:Pattern=`^[a-z0-9]([-a-z0-9]*[a-z0-9])?$`
	Team string `json:"team"`
	// From is a worker's short name, lead, or user for a person.
	// +optional
	// +kubebuilder:default=user
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=253
	From string `json:"from,omitempty"`
	// To is a worker's short name, lead or all. What a worker writes to the lead is a question.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=253
	To string `json:"to"`
	// Body is the text, which is passed on verbatim.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=65536
	Body string `json:"body"`
	// ReplyTo is the name of the question that this answers.
	// +optional
	// +kubebuilder:validation:MaxLength=253
	ReplyTo string `json:"replyTo,omitempty"`
	// SentAt orders messages more finely than their creation time, which is the default.
	// +optional
	SentAt *metav1.MicroTime `json:"sentAt,omitempty"`
}

// Via is how a message reached a worker.
type Via string

// The ways of delivery.
const (
	// ViaTurn is into the agent's running turn.
	ViaTurn Via = "Turn"
	// ViaInbox is by the worker reading its inbox.
	ViaInbox Via = "Inbox"
	// ViaPrompt is in the prompt of the worker's next attempt.
	ViaPrompt Via = "Prompt"
)

// Delivery records that a worker got a message.
type Delivery struct {
	Worker string      `json:"worker"`
	Via    Via         `json:"via"`
	Time   metav1.Time `json:"time"`
	// Task is the name of the Task whose agent got it. Later attempts at that task are reminded of it.
	// +optional
	Task string `json:"task,omitempty"`
}

// MessageStatus records delivery.
type MessageStatus struct {
	// Deliveries has an entry for each worker that has got the message.
	// +optional
	// +listType=atomic
	Deliveries []Delivery `json:"deliveries,omitempty"`
}

// Message is a note to one member of a team, or to all.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:categories=crew
// +kubebuilder:subresource:status
// +kubebuilder:selectablefield:JSONPath=.spec.team
// +kubebuilder:printcolumn:name=Team,type=string,JSONPath=.spec.team
// +kubebuilder:printcolumn:name=From,type=string,JSONPath=.spec.from
// +kubebuilder:printcolumn:name=To,type=string,JSONPath=.spec.to
// +kubebuilder:printcolumn:name=Delivered,type=string,JSONPath=.status.deliveries[0].via
// +kubebuilder:printcolumn:name=Age,type=date,JSONPath=.metadata.creationTimestamp
// +kubebuilder:printcolumn:name=Body,type=string,JSONPath=.spec.body,priority=1
type Message struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// Spec is who says what to whom.
	Spec MessageSpec `json:"spec"`
	// Status records delivery.
	// +optional
	Status MessageStatus `json:"status,omitzero"`
}

// Sent is the time by which messages are ordered.
func (m *Message) Sent() time.Time {
	if m.Spec.SentAt != nil {
		return m.Spec.SentAt.Time
	}
	return m.CreationTimestamp.Time
}

// DeliveryTo returns how the worker with this short name got the message, or nil.
func (m *Message) DeliveryTo(worker string) *Delivery {
	if i := slices.IndexFunc(m.Status.Deliveries, func(d Delivery) bool { return d.Worker == worker }); i >= 0 {
		return &m.Status.Deliveries[i]
	}
	return nil
}

// MessageList is a list of Messages.
//
// +kubebuilder:object:root=true
type MessageList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []Message `json:"items"`
}
