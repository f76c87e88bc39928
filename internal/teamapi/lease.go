package teamapi

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"crewctl.dev/crewctl/api/v1alpha1"
	"crewctl.dev/crewctl/internal/teamapi/wire"
)

const (
	defaultLease = 15 * time.Minute
	maxResult    = 16 << 10
	maxUnchanged = 2000
)

func hashOf(token string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(token))) }

func (s *session) leaseTime() time.Duration { return s.team.Spec.Timeouts.Lease.Or(defaultLease) }

func (s *session) expiry() metav1.MicroTime {
	return metav1.NewMicroTime(time.Now().Add(s.leaseTime()))
}

// claim is the attempt at a task that a token stands for.
type claim struct {
	*session
	task      *v1alpha1.Task
	tokenHash string
}

func (c *claim) attempt() (*v1alpha1.Attempt, error) {
	attempts := c.task.Status.Attempts
	i := slices.IndexFunc(attempts, func(a v1alpha1.Attempt) bool { return a.Lease != nil && a.Lease.TokenHash == c.tokenHash })
	if i < 0 {
		return nil, wire.Refuse(wire.ClaimConflict, "the token is not that of a claim of task %s", v1alpha1.ShortName(c.task))
	}
	return &attempts[i], nil
}

// reread returns the attempt as the server has it now.
func (c *claim) reread(ctx context.Context) (*v1alpha1.Attempt, error) {
	task := &v1alpha1.Task{}
	if err := c.Client.Get(ctx, client.ObjectKeyFromObject(c.task), task); apierrors.IsNotFound(err) {
		return nil, wire.Refuse(wire.TaskNotFound, "task %s was deleted", v1alpha1.ShortName(c.task))
	} else if err != nil {
		return nil, err
	}
	c.task = task
	return c.attempt()
}

// await shows see the attempt until it is done, or there is a refusal. It outlasts a restart of the server.
func (c *claim) await(ctx context.Context, see func(*v1alpha1.Attempt) (done bool, err error)) (failure error) {
	answered := time.Now()
	err := poll(ctx, func() (done bool) {
		var attempt *v1alpha1.Attempt
		if attempt, failure = c.reread(ctx); failure == nil {
			done, failure = see(attempt)
		}
		if failure == nil || apierrors.IsConflict(failure) {
			answered = time.Now()
			return done
		}
		if _, refused := errors.AsType[*wire.Error](failure); refused || time.Since(answered) > patience {
			return true
		}
		failure = c.Revive(ctx)
		return failure != nil
	})
	return cmp.Or(err, failure)
}

func expired(task *v1alpha1.Task, attempt *v1alpha1.Attempt) error {
	return wire.Refuse(wire.LeaseExpired, "the claim of task %s expired at %s; what was written until then is saved, and claiming it again next keeps later edits too",
		v1alpha1.ShortName(task), attempt.Lease.ExpiresAt.UTC().Format(time.RFC3339))
}

// lapsed reports whether a claim has run out, whether or not the runner has noticed.
func lapsed(attempt *v1alpha1.Attempt) bool {
	if attempt.FinishedAt != nil {
		return attempt.Outcome == v1alpha1.OutcomeLeaseExpired
	}
	return attempt.Lease.End == "" && !time.Now().Before(attempt.Lease.ExpiresAt.Time)
}

// failure is the refusal for an attempt that did not end as its worker meant it to.
func (c *claim) failure(attempt *v1alpha1.Attempt) error {
	if lapsed(attempt) {
		return expired(c.task, attempt)
	}
	next := "the task can be claimed again, with the work so far"
	if c.task.Status.Phase == v1alpha1.TaskFailed {
		next = fmt.Sprintf("the task has no attempts left; `crewctl retry %s %s` gives it more", c.team.Name, v1alpha1.ShortName(c.task))
	}
	refusal := wire.Refuse(wire.AttemptFailed, "the attempt ended as %s, and %s: %s", attempt.Outcome, next, attempt.Message)
	refusal.Outcome = attempt.Outcome
	return refusal
}

// end tells the runner how the worker gives up the claim. Saying the same again is harmless.
func (c *claim) end(ctx context.Context, how v1alpha1.Lease) error {
	return insist(ctx, func() error {
		attempt, err := c.reread(ctx)
		switch {
		case err != nil:
			return err
		case lapsed(attempt):
			return expired(c.task, attempt)
		case attempt.Outcome == v1alpha1.OutcomeSucceeded:
			return wire.Refuse(wire.AlreadyTerminal, "task %s has completed", v1alpha1.ShortName(c.task))
		case attempt.FinishedAt != nil:
			refusal := wire.Refuse(wire.ClaimConflict, "the token's claim of task %s is over: it ended as %s", v1alpha1.ShortName(c.task), attempt.Outcome)
			refusal.Outcome = attempt.Outcome
			return refusal
		case attempt.Lease.End == how.End:
			return nil
		case attempt.Lease.End != "":
			return wire.Refuse(wire.InvalidTransition, "the claim was given up as %s already", attempt.Lease.End)
		}
		attempt.Lease.End, attempt.Lease.Result, attempt.Lease.Unchanged = how.End, c.Secrets.Mask(how.Result), c.Secrets.Mask(how.Unchanged)
		return c.Client.Status().Update(ctx, c.task)
	})
}

// onClaim is the part of a request that names a claim.
type onClaim struct {
	onTask
	Token string `json:"claim_token"`
}

func (r *onClaim) check() error {
	return cmp.Or(r.onTask.check(), wire.Required("claim_token", r.Token))
}

// finish ends the claim and waits for the runner to act on that. worker, unless empty, must be the claim's.
func (r *onClaim) finish(ctx context.Context, s *session, worker string, how v1alpha1.Lease) (wire.Data, error) {
	board, task, err := s.task(ctx, r.Task)
	if err != nil {
		return nil, err
	}
	held := &claim{s, task, hashOf(r.Token)}
	attempt, err := held.attempt()
	if err != nil {
		return nil, err
	} else if worker != "" && attempt.Worker != worker {
		return nil, wire.Refuse(wire.ClaimConflict, "the claim is %s's, not that of %s", attempt.Worker, wire.Quote(worker))
	}
	if err := held.end(ctx, how); err != nil {
		return nil, err
	}
	if err := held.await(ctx, func(latest *v1alpha1.Attempt) (bool, error) {
		attempt = latest
		return attempt.FinishedAt != nil, nil
	}); err != nil {
		return nil, fmt.Errorf("the task was handed in as %s, and read-task shows what comes of it; the wait ended: %w", how.End, err)
	}
	if lapsed(attempt) || how.End == v1alpha1.LeaseCompleted && attempt.Outcome != v1alpha1.OutcomeSucceeded {
		return nil, held.failure(attempt)
	}
	return wire.Data{"ok": true, "task": board.View(held.task), "outcome": attempt.Outcome, "saved_ref": attempt.SavedRef}, nil
}

type transition struct {
	onClaim
	From      wire.Status `json:"from"`
	To        wire.Status `json:"to"`
	Result    string      `json:"result"`
	Error     string      `json:"error"`
	Unchanged string      `json:"unchanged"`
}

func (r *transition) account() string { return strings.TrimSpace(r.Error + "\n\n" + r.Result) }

func (r *transition) check() error {
	err := cmp.Or(r.onClaim.check(), wire.Required("from", string(r.From)), wire.Required("to", string(r.To)),
		wire.Bounded("result, with error,", r.account(), maxResult), wire.Bounded("unchanged", r.Unchanged, maxUnchanged))
	switch {
	case err != nil:
		return err
	case r.From != wire.InProgress || r.To != wire.Completed && r.To != wire.Failed:
		return wire.Refuse(wire.InvalidTransition, "a task goes from in_progress to completed or failed, not from %s to %s",
			wire.Quote(string(r.From)), wire.Quote(string(r.To)))
	case r.To == wire.Completed && r.Error != "" || r.To == wire.Failed && r.Unchanged != "":
		return wire.Refuse(wire.InvalidInput, "error goes with failed, and unchanged with completed")
	}
	return nil
}

func (r *transition) perform(ctx context.Context, s *session) (wire.Data, error) {
	return r.finish(ctx, s, "", v1alpha1.Lease{End: v1alpha1.LeaseEnd(r.To), Result: r.account(), Unchanged: r.Unchanged})
}

type release struct {
	onClaim
	Worker string `json:"worker"`
}

func (r *release) check() error { return cmp.Or(r.onClaim.check(), wire.Required("worker", r.Worker)) }

func (r *release) perform(ctx context.Context, s *session) (wire.Data, error) {
	return r.finish(ctx, s, r.Worker, v1alpha1.Lease{End: v1alpha1.LeaseReleased})
}
