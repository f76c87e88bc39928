package teamapi

import (
	"cmp"
	"context"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"crewctl.dev/crewctl/api/v1alpha1"
	"crewctl.dev/crewctl/internal/mail"
	"crewctl.dev/crewctl/internal/teamapi/wire"
)

// inCharge reports whether an address is the lead's or a person's.
func inCharge(address string) bool { return address == v1alpha1.Lead || address == v1alpha1.Person }

// Readers returns the workers whose inboxes a message from one address to another goes to, or refuses a message that
// nobody would read. A worker's question has none, and nor has the answer to one whose worker has gone.
func (r Roster) Readers(team *v1alpha1.Team, from, to string) (Roster, error) {
	members := r.members()
	switch {
	case to == v1alpha1.Everyone && !inCharge(from):
		return nil, wire.Refuse(wire.Forbidden, "only the lead and people may write to all")
	case to == v1alpha1.Everyone && len(members) == 0:
		return nil, wire.Refuse(wire.WorkerNotFound, "team %s has no workers to write to", team.Name)
	case to == v1alpha1.Everyone:
		return members, nil
	case to == v1alpha1.Lead && inCharge(from):
		return nil, wire.Refuse(wire.Forbidden, "the lead only answers workers' questions, so nobody would read this; write to a worker or to all")
	case to == v1alpha1.Lead:
		return nil, nil
	case to == v1alpha1.Person:
		return nil, wire.Refuse(wire.WorkerNotFound, "a person has no inbox; write to the lead, which passes on what it cannot answer")
	}
	worker, err := members.Find(to)
	if err == nil {
		return Roster{worker}, nil
	} else if slices.ContainsFunc(team.Status.Questions, func(q v1alpha1.Question) bool { return q.From == to }) {
		return nil, nil
	}
	return nil, err
}

// letter is the part of a request that a message is made from.
type letter struct {
	inTeam
	From string `json:"from_worker"`
	Body string `json:"body"`
}

func (r *letter) check() error {
	return cmp.Or(wire.Required("from_worker", r.From), wire.CheckBody("body", r.Body))
}

func (r *letter) send(ctx context.Context, s *session, to, replyTo string) (*v1alpha1.Message, Roster, error) {
	from := wire.Address(r.From)
	roster, err := s.roster(ctx)
	if err == nil && !inCharge(from) {
		_, err = roster.external(from)
	}
	if err != nil {
		return nil, nil, err
	}
	readers, err := roster.Readers(s.team, from, to)
	if err = cmp.Or(refuseClosed(s.team), err); err != nil {
		return nil, nil, err
	}
	message := mail.New(s.team, from, to, s.Secrets.Mask(r.Body), time.Now())
	message.Spec.ReplyTo = replyTo
	return message, readers, s.Client.Create(ctx, message, client.FieldOwner(fieldManager))
}

type sendMessage struct {
	letter
	To      string `json:"to_worker"`
	ReplyTo string `json:"reply_to"`
}

func (r *sendMessage) check() error {
	return cmp.Or(r.letter.check(), wire.Required("to_worker", r.To))
}

func (r *sendMessage) perform(ctx context.Context, s *session) (wire.Data, error) {
	to := wire.Address(r.To)
	if r.ReplyTo != "" {
		messages, err := s.messages(ctx)
		if err != nil {
			return nil, err
		} else if !slices.ContainsFunc(messages, func(m *v1alpha1.Message) bool { return m.Name == r.ReplyTo && m.Spec.From == to }) {
			return nil, wire.Refuse(wire.MessageNotFound, "reply_to: %s sent no message %s", wire.Quote(to), wire.Quote(r.ReplyTo))
		}
	}
	message, _, err := r.send(ctx, s, to, r.ReplyTo)
	if err != nil {
		return nil, err
	}
	return wire.Data{"message": wire.ViewMessage(message, to)}, nil
}

type broadcast struct{ letter }

func (r *broadcast) perform(ctx context.Context, s *session) (wire.Data, error) {
	message, readers, err := r.send(ctx, s, v1alpha1.Everyone, "")
	if err != nil {
		return nil, err
	}
	names := make([]string, len(readers))
	for i, reader := range readers {
		names[i] = v1alpha1.ShortName(reader)
	}
	return wire.Data{"count": len(names), "workers": names, "message": wire.ViewMessage(message, v1alpha1.Everyone)}, nil
}

// messages returns the messages of the team's run, oldest first.
func (s *session) messages(ctx context.Context) ([]*v1alpha1.Message, error) {
	var list v1alpha1.MessageList
	err := s.listChildren(ctx, &list)
	messages := make([]*v1alpha1.Message, len(list.Items))
	for i := range list.Items {
		messages[i] = &list.Items[i]
	}
	return mail.InOrder(messages, s.team.Status.RunID), err
}

// mailbox returns all that was sent to the lead, or to the worker that pick finds.
func (s *session) mailbox(ctx context.Context, pick func(Roster, string) (*v1alpha1.Worker, error), reader string) ([]*v1alpha1.Message, error) {
	reaches := func(m *v1alpha1.Message) bool { return m.Spec.To == v1alpha1.Lead }
	if reader != v1alpha1.Lead {
		worker, err := s.worker(ctx, pick, reader)
		if err != nil {
			return nil, err
		}
		reaches = func(m *v1alpha1.Message) bool { return mail.Reaches(m, worker) }
	}
	messages, err := s.messages(ctx)
	return slices.DeleteFunc(messages, func(m *v1alpha1.Message) bool { return !reaches(m) }), err
}

type listMailbox struct {
	onWorker
	IncludeDelivered *bool `json:"include_delivered"`
}

func (r *listMailbox) perform(ctx context.Context, s *session) (wire.Data, error) {
	reader := wire.Address(r.Worker)
	messages, err := s.mailbox(ctx, Roster.Find, reader)
	if r.IncludeDelivered != nil && !*r.IncludeDelivered {
		messages = slices.DeleteFunc(messages, func(m *v1alpha1.Message) bool { return m.DeliveryTo(reader) != nil })
	}
	return wire.Mailbox(reader, messages), err
}

type markDelivered struct {
	onWorker
	Message string `json:"message_id"`
}

func (r *markDelivered) check() error {
	return cmp.Or(r.onWorker.check(), wire.Required("message_id", r.Message))
}

func (r *markDelivered) perform(ctx context.Context, s *session) (wire.Data, error) {
	reader := wire.Address(r.Worker)
	messages, err := s.mailbox(ctx, Roster.external, reader)
	if err != nil {
		return nil, err
	} else if !slices.ContainsFunc(messages, func(m *v1alpha1.Message) bool { return m.Name == r.Message }) {
		return nil, wire.Refuse(wire.MessageNotFound, "the mailbox of %s has no message %s", reader, wire.Quote(r.Message))
	}
	delivery := v1alpha1.Delivery{Worker: reader, Via: v1alpha1.ViaInbox, Time: metav1.Now()}
	first, err := mail.MarkDelivered(ctx, s.Client, client.ObjectKey{Namespace: s.Namespace, Name: r.Message}, delivery)
	return wire.Data{"worker": reader, "message_id": r.Message, "updated": first}, err
}
