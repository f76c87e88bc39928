package agenttools

import (
	"cmp"
	"context"
	"strings"

	"crewctl.dev/crewctl/api/v1alpha1"
	"crewctl.dev/crewctl/internal/teamapi/wire"
	"crewctl.dev/crewctl/internal/text"
)

const (
	// pageSize keeps a listing small in a model's context.
	pageSize = 50
	// mostNames bounds the blockers of a task that is read in full.
	mostNames  = 200
	unanswered = "There is no answer yet. Go on with your best judgement and say what you assumed; an answer that comes later is sent to your inbox."
)

// Operations lists what an agent may do through `crewctl api`.
func Operations() []string {
	return []string{"list-tasks", "read-task", "mailbox-list", "send-message", "report-progress", "ask-lead"}
}

// self is who a request says that it is from. An agent may leave all of it out.
type self struct {
	Team       string `json:"team_name"`
	Worker     string `json:"worker"`
	FromWorker string `json:"from_worker"`
}

func (s *self) check(member Member) error {
	team, worker := member.Identity()
	if cmp.Or(s.Team, team) != team || cmp.Or(s.Worker, worker) != worker || cmp.Or(s.FromWorker, worker) != worker {
		return wire.Refuse(wire.AuthMismatch, "you are %s of team %s, and act only as yourself", worker, team)
	}
	return nil
}

func decode(member Member, input []byte, request interface{ check(Member) error }) error {
	if err := wire.Decode(input, request); err != nil {
		return err
	}
	return request.check(member)
}

type listing struct {
	Status wire.Status `json:"status,omitempty" jsonschema:"only tasks in this status: pending, blocked, in_progress, completed, failed, skipped or cancelled"`
	Offset int         `json:"offset,omitempty" jsonschema:"how many tasks to pass over; use next_offset from the previous page"`
}

type letter struct {
	To   string `json:"to_worker" jsonschema:"the teammate's name, such as worker-2; it is the owner of a task that is in progress"`
	Body string `json:"body" jsonschema:"the message, at most 64 KiB"`
}

type progress struct {
	Text string `json:"text" jsonschema:"one short line on what you have done and what comes next"`
}

type question struct {
	Question string `json:"question" jsonschema:"the question, with the facts and options needed to answer it; the lead has not seen your conversation"`
}

// perform carries out one operation of `crewctl api`.
func perform(ctx context.Context, member Member, operation string, input []byte) (wire.Data, error) {
	var request interface{ check(Member) error }
	var do func() (wire.Data, error)
	switch operation {
	case "list-tasks":
		r := &struct {
			self
			listing
		}{}
		request, do = r, func() (wire.Data, error) { return listTasks(member, r.listing) }
	case "read-task":
		r := &struct {
			self
			Task string `json:"task_id"`
		}{}
		request, do = r, func() (wire.Data, error) { return readTask(member, r.Task) }
	case "mailbox-list":
		r := &struct {
			self
			IncludeDelivered bool `json:"include_delivered"`
		}{}
		request, do = r, func() (wire.Data, error) {
			if r.IncludeDelivered {
				return nil, wire.Refuse(wire.InvalidInput, "an agent gets each message once, so include_delivered must be false")
			}
			_, worker := member.Identity()
			messages, err := member.TakeInbox(ctx)
			return wire.Mailbox(worker, messages), err
		}
	case "send-message":
		r := &struct {
			self
			letter
		}{}
		request, do = r, func() (wire.Data, error) { return send(ctx, member, r.letter) }
	case "report-progress":
		r := &struct {
			self
			progress
		}{}
		request, do = r, func() (wire.Data, error) { return report(ctx, member, r.progress) }
	case "ask-lead":
		r := &struct {
			self
			question
		}{}
		request, do = r, func() (wire.Data, error) { return ask(ctx, member, r.question) }
	default:
		return nil, wire.Refuse(wire.Forbidden, "an agent may not use %s; it has %s", wire.Quote(operation), strings.Join(Operations(), ", "))
	}
	if err := decode(member, input, request); err != nil {
		return nil, err
	}
	return do()
}

// brief is a task in a listing.
type brief struct {
	ID       string      `json:"id"`
	Subject  string      `json:"subject"`
	Status   wire.Status `json:"status"`
	Owner    string      `json:"owner,omitempty"`
	Progress string      `json:"progress,omitempty"`
}

func listTasks(member Member, request listing) (wire.Data, error) {
	board := wire.NewBoard(member.Tasks())
	tasks, err := board.Select(request.Status)
	if err != nil {
		return nil, err
	} else if request.Offset < 0 {
		return nil, wire.Refuse(wire.InvalidInput, "offset must not be negative")
	}
	rest := tasks[min(request.Offset, len(tasks)):]
	page := make([]brief, min(len(rest), pageSize))
	for i := range page {
		view := board.View(rest[i])
		page[i] = brief{view.ID, text.FirstLine(cmp.Or(view.Subject, view.Description), 120), view.Status, view.Owner, text.Line(view.Progress, 120)}
	}
	data := wire.Data{"count": len(page), "tasks": page, "totals": board.Counts()}
	if len(rest) > len(page) {
		data["next_offset"] = request.Offset + len(page)
	}
	return data, nil
}

func readTask(member Member, id string) (wire.Data, error) {
	board := wire.NewBoard(member.Tasks())
	task, err := board.Find(id)
	if err != nil {
		return nil, err
	}
	view := board.View(task)
	data := wire.Data{"task": &view}
	if left := len(view.BlockedBy) - mostNames; left > 0 {
		view.BlockedBy, data["blockers_left_out"] = view.BlockedBy[:mostNames], left
	}
	return data, nil
}

func send(ctx context.Context, member Member, request letter) (wire.Data, error) {
	if err := cmp.Or(wire.Required("to_worker", request.To), wire.Bounded("to_worker", request.To, 253), wire.CheckBody("body", request.Body)); err != nil {
		return nil, err
	}
	to := wire.Address(request.To)
	if to == v1alpha1.Everyone {
		return nil, wire.Refuse(wire.Forbidden, "only the lead and people may write to all; write to one teammate")
	}
	message, err := member.Send(ctx, to, request.Body)
	if err != nil {
		return nil, err
	}
	return wire.Data{"message": wire.ViewMessage(message, to)}, nil
}

func report(ctx context.Context, member Member, request progress) (wire.Data, error) {
	if err := wire.CheckBody("text", request.Text); err != nil {
		return nil, err
	}
	_, worker := member.Identity()
	return wire.Data{"worker": worker}, member.Progress(ctx, request.Text)
}

func ask(ctx context.Context, member Member, request question) (wire.Data, error) {
	if err := wire.CheckBody("question", request.Question); err != nil {
		return nil, err
	}
	answer, answered, err := member.Ask(ctx, request.Question)
	if !answered {
		return wire.Data{"answered": false, "advice": unanswered}, err
	}
	return wire.Data{"answered": true, "answer": answer}, err
}
