package teamapi

import (
	"cmp"
	"context"
	"crypto/rand"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"crewctl.dev/crewctl/api/v1alpha1"
	"crewctl.dev/crewctl/internal/teamapi/wire"
)

// shutdownRequest is a request to stop as callers see it. That of a deleted worker has no deadline.
type shutdownRequest struct {
	ID       string    `json:"request_id"`
	Deadline time.Time `json:"deadline,omitzero"`
}

func shutdownOf(worker *v1alpha1.Worker) *shutdownRequest {
	if worker.StopRequest() == "" {
		return nil
	}
	request := &shutdownRequest{ID: worker.StopRequest()}
	if asked := worker.Spec.Shutdown; asked != nil {
		request.Deadline = asked.Deadline.UTC()
	}
	return request
}

func checkShutdownID(worker *v1alpha1.Worker, id string) error {
	if id == worker.StopRequest() {
		return nil
	}
	return wire.Refuse(wire.UnknownShutdown, "%s has no shutdown request %s; read-worker-status shows the one that stands, if any",
		v1alpha1.ShortName(worker), wire.Quote(id))
}

type requestShutdown struct {
	onWorker
	RequestedBy string `json:"requested_by"`
}

func (r *requestShutdown) check() error {
	switch by := wire.Address(r.RequestedBy); {
	case wire.Address(r.Worker) == v1alpha1.Lead:
		return wire.Refuse(wire.Forbidden, "the lead stops with its team; use `crewctl suspend` or `crewctl cancel`")
	case by != "" && by != r.Worker && !inCharge(by):
		return wire.Refuse(wire.Forbidden, "requested_by must be lead, user or the worker itself")
	}
	return r.onWorker.check()
}

func (r *requestShutdown) perform(ctx context.Context, s *session) (wire.Data, error) {
	var worker *v1alpha1.Worker
	err := insist(ctx, func() (err error) {
		if worker, err = s.worker(ctx, Roster.Find, r.Worker); err != nil {
			return err
		}
		spec := fields{"drain": true}
		if worker.Spec.Shutdown == nil {
			deadline := s.team.Spec.Timeouts.ShutdownDeadline(time.Now())
			spec["shutdown"] = v1alpha1.Shutdown{ID: rand.Text(), Deadline: metav1.NewMicroTime(deadline)}
		}
		return s.editSpec(ctx, worker, spec)
	})
	if err != nil {
		return nil, err
	}
	request := shutdownOf(worker)
	return wire.Data{"worker": r.Worker, "request_id": request.ID, "deadline": request.Deadline}, nil
}

type acceptShutdown struct {
	onWorker
	ID string `json:"request_id"`
}

func (r *acceptShutdown) check() error {
	return cmp.Or(r.onWorker.check(), wire.Required("request_id", r.ID))
}

func (r *acceptShutdown) perform(ctx context.Context, s *session) (wire.Data, error) {
	return wire.Data{"worker": r.Worker, "request_id": r.ID}, insist(ctx, func() error {
		worker, err := s.worker(ctx, Roster.external, r.Worker)
		if err == nil {
			err = checkShutdownID(worker, r.ID)
		}
		if err != nil {
			return err
		}
		worker.Status.Echo = r.ID
		return s.Client.Status().Update(ctx, worker)
	})
}

type readShutdownAck struct {
	onWorker
	ID string `json:"request_id"`
}

func (r *readShutdownAck) perform(ctx context.Context, s *session) (wire.Data, error) {
	worker, err := s.worker(ctx, Roster.Find, r.Worker)
	if err == nil && r.ID != "" {
		err = checkShutdownID(worker, r.ID)
	}
	if err != nil {
		return nil, err
	}
	id, reason := worker.StopRequest(), worker.Status.Reason
	accepted := worker.Stopped() && reason != v1alpha1.ReasonUnresponsive && reason != v1alpha1.ReasonHostFailing
	if worker.Spec.External {
		accepted = id != "" && worker.Status.Echo == id
	}
	data := wire.Data{"worker": r.Worker, "ack": nil, "stopped": worker.Stopped()}
	if accepted {
		data["ack"] = wire.Data{"status": "accept", "request_id": id}
	}
	return data, nil
}
