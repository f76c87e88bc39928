// Package teamapi carries out the operations of `crewctl api`, by which people and programs outside a team take part
// in it. All of it goes through the Kubernetes API.
package teamapi

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"crewctl.dev/crewctl/internal/secret"
	"crewctl.dev/crewctl/internal/teamapi/wire"
	"crewctl.dev/crewctl/internal/text"
)

// Operation describes one operation.
type Operation struct {
	Name string
	// Fields lists what it takes beside team_name. Those in brackets are optional.
	Fields string
	empty  func() request
}

// request is an operation's input.
type request interface {
	teamName() string
	// check finds the faults that need no server to find.
	check() error
	perform(ctx context.Context, s *session) (wire.Data, error)
}

func operation[R any, P interface {
	*R
	request
}](name, fields string) Operation {
	return Operation{name, fields, func() request { return P(new(R)) }}
}

// Operations lists every operation.
func Operations() []Operation {
	return []Operation{
		operation[registerWorker]("register-worker", "worker"),
		operation[createTask]("create-task", "subject description [task_id owner blocked_by files role requires_code_change]"),
		operation[readTask]("read-task", "task_id"),
		operation[listTasks]("list-tasks", "[status]"),
		operation[updateTask]("update-task", "task_id [subject description blocked_by files requires_code_change]"),
		operation[claimTask]("claim-task", "task_id worker [expected_version]"),
		operation[heartbeat]("update-worker-heartbeat", "worker [pid turn_count alive]"),
		operation[transition]("transition-task-status", "task_id from to claim_token [result error unchanged]"),
		operation[release]("release-task-claim", "task_id worker claim_token"),
		operation[sendMessage]("send-message", "from_worker to_worker body [reply_to]"),
		operation[broadcast]("broadcast", "from_worker body"),
		operation[listMailbox]("mailbox-list", "worker [include_delivered]"),
		operation[markDelivered]("mailbox-mark-delivered", "worker message_id"),
		operation[readWorker]("read-worker-status", "worker"),
		operation[summary]("get-summary", ""),
		operation[requestShutdown]("write-shutdown-request", "worker [requested_by]"),
		operation[acceptShutdown]("write-shutdown-ack", "worker request_id"),
		operation[readShutdownAck]("read-shutdown-ack", "worker [request_id]"),
	}
}

// inTeam is the part that every request has.
type inTeam struct {
	Team string `json:"team_name"`
}

func (r *inTeam) teamName() string { return r.Team }

// Request is an operation with well-formed input.
type Request struct{ request request }

// Parse reads an operation's input. Its errors are refusals.
func Parse(name string, input []byte) (Request, error) {
	operations := Operations()
	i := slices.IndexFunc(operations, func(o Operation) bool { return o.Name == name })
	if name == "ask-lead" {
		return Request{}, wire.Refuse(wire.UnknownOperation, "ask-lead is for a team's own agents; use send-message with to_worker lead")
	}
	if i < 0 {
		names := make([]string, len(operations))
		for i, o := range operations {
			names[i] = o.Name
		}
		return Request{}, wire.Refuse(wire.UnknownOperation, "there is no operation %s%s", wire.Quote(name), wire.Suggest(name, names))
	}
	r := operations[i].empty()
	err := wire.Decode(input, r)
	if err == nil {
		err = cmp.Or(checkName("team_name", r.teamName()), r.check())
	}
	if refusal, refused := errors.AsType[*wire.Error](err); refused && refusal.Code == wire.InvalidInput {
		refusal.Message += "; " + name + " takes: " + strings.TrimSpace("team_name "+operations[i].Fields)
	}
	return Request{r}, err
}

func checkName(field, name string) error {
	if err := wire.Required(field, name); err != nil || len(validation.IsDNS1123Label(name)) == 0 {
		return err
	}
	return wire.Refuse(wire.InvalidInput, "%s %s must be at most 63 lower-case letters, digits and -", field, wire.Quote(name))
}

// Server is where the teams are.
type Server struct {
	Client    client.Client
	Namespace string
	// Revive is called when a wait loses the server. The wait goes on unless it returns an error.
	Revive func(ctx context.Context) error
	// Secrets are masked in the messages and results that are stored.
	Secrets *secret.Set
	// Guard may refuse an edit of some fields of an object's spec.
	Guard func(object client.Object, spec map[string]any) error
}

// Perform carries out a request. A refusal is a *wire.Error.
func (server Server) Perform(ctx context.Context, r Request) (wire.Data, error) {
	s := &session{Server: server}
	if err := s.readTeam(ctx, r.request.teamName()); err != nil {
		return nil, err
	}
	data, err := r.request.perform(ctx, s)
	if apierrors.IsInvalid(err) {
		err = wire.Refuse(wire.InvalidInput, "%s", text.Line(err.Error(), 1000))
	}
	return data, err
}
