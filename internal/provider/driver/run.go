package driver

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"reflect"
	"slices"
	"time"

	"crewctl.dev/crewctl/api/v1alpha1"
	"crewctl.dev/crewctl/internal/secret"
)

const (
	maxMessage  = 4 << 10
	maxRejected = 6 << 10
)

// Run makes one call through an adapter.
func Run(ctx context.Context, adapter Adapter, request Request) Result {
	if request.Secrets == nil {
		request.Secrets = secret.FromEnviron(request.Env)
	}
	if request.Log == nil {
		request.Log = io.Discard
	}
	if request.OnQuiet == nil {
		request.OnQuiet = func(bool) {}
	}
	log := request.Secrets.Writer(request.Log)
	defer func() { _ = log.Close() }() // A log that fails does not fail the agent.
	request.Log = log
	request.Env = append(slices.Clone(request.Env), "CREWCTL_RESULT="+request.ResultFile())

	c := &call{adapter: adapter, description: adapter.Describe(request.Route), request: request, began: time.Now()}
	result := c.run(ctx)
	result.Usage, result.Session, result.Denied = c.spent, c.session, c.denied
	switch {
	case result.Cause == CauseContextOverflow:
		result.Session = ""
	case result.Cause == "" && result.Outcome == v1alpha1.OutcomeFailed:
		result.Cause = CauseTask
	}
	result.Message = request.Shorten(result.Message, maxMessage)
	result.Text = request.Shorten(result.Text, MaxAnswer)
	result.Rejected = request.Shorten(result.Rejected, maxRejected)
	return result
}

// call is the launches that make up one Run.
type call struct {
	adapter     Adapter
	description Description
	request     Request
	began       time.Time

	// spent is the usage of the launches that have ended, and reported what OnUsage was last told.
	spent, reported v1alpha1.Usage
	session         string
	denied          Denials
}

func (c *call) run(ctx context.Context) Result {
	request := c.request
	if c.description.WorkerNote != "" && !request.ReadOnly {
		request.System += "\n\n" + c.description.WorkerNote
	}
	first := c.launch(ctx, request)
	if first.StaleSession && request.Resume != "" {
		request.Logf("[crewctl: the earlier conversation is gone; starting a new one]")
		request.Resume = ""
		first = c.launch(ctx, request)
	}
	if first.Outcome != v1alpha1.OutcomeInvalidAnswer || c.session == "" {
		return first.Result
	}
	request, possible := repairRequest(request, first.Result, time.Since(c.began))
	if !possible {
		return first.Result
	}
	// A message that missed the first turn must not be overtaken.
	request.Resume, request.Steer = c.session, nil
	request.Logf("[crewctl: asking for the answer again. %s]", request.Shorten(first.Message, maxShown))
	second := c.launch(ctx, request)
	if second.StaleSession {
		return first.Result
	}
	if second.Outcome == v1alpha1.OutcomeSucceeded && second.Answer == nil && first.Rejected != "" {
		return first.Result // Dropping an optional answer does not repair it.
	}
	return second.Result
}

// launch runs the program once, and adds to the call's totals.
func (c *call) launch(ctx context.Context, request Request) Conclusion {
	request.OnUsage, request.OnSession = func(usage v1alpha1.Usage) { c.report(c.spent.Plus(usage)) }, c.setSession
	inText := c.description.AnswersInText && len(request.Schema) > 0
	if inText {
		request.Prompt += askForAnswer(request.Schema)
	}
	conclusion := launch(ctx, c.adapter, request)
	c.spent = c.spent.Plus(conclusion.Usage)
	c.report(c.spent)
	if !conclusion.StaleSession {
		c.setSession(conclusion.Session)
	}
	for _, entry := range conclusion.Denied {
		c.denied.add(request.Shorten(entry, maxShown))
	}
	if inText && conclusion.Outcome == v1alpha1.OutcomeSucceeded {
		conclusion.Result = conclusion.WithAnswerFromText()
	}
	conclusion.Result = checkAnswer(conclusion.Result, request)
	return conclusion
}

func (c *call) report(usage v1alpha1.Usage) {
	if c.request.OnUsage != nil && !reflect.DeepEqual(usage, c.reported) {
		c.reported = usage
		c.request.OnUsage(usage)
	}
}

func (c *call) setSession(id string) {
	if id == "" || id == c.session {
		return
	}
	if c.session = id; c.request.OnSession != nil {
		c.request.OnSession(id)
	}
}

func launch(ctx context.Context, adapter Adapter, request Request) Conclusion {
	fail := func(outcome v1alpha1.Outcome, message string) Conclusion {
		return Conclusion{Result: Result{Outcome: outcome, Message: message}}
	}
	if ctx.Err() != nil {
		return fail(v1alpha1.OutcomeInterrupted, interruption(ctx))
	}
	program, err := Admit(adapter, request)
	if err != nil {
		return fail(v1alpha1.OutcomeProviderUnavailable, err.Error())
	}
	if err := os.RemoveAll(request.ResultFile()); err != nil {
		return fail(v1alpha1.OutcomeStartFailed, fmt.Sprintf("The last result could not be removed: %v.", err))
	}
	plan, err := adapter.Prepare(ctx, request)
	if err != nil {
		return fail(v1alpha1.OutcomeStartFailed, fmt.Sprintf("The agent could not be set up: %v.", err))
	}
	agent, err := start(program, plan, request)
	if err != nil {
		return fail(v1alpha1.OutcomeStartFailed, fmt.Sprintf("The agent could not be started: %v.", err))
	}
	ending, stop := agent.supervise(ctx)
	conclusion := plan.Conclude(ending)
	if stop.outcome != "" {
		conclusion.Outcome, conclusion.Message, conclusion.Answer = stop.outcome, stop.message, nil
		conclusion.Cause, conclusion.RetryAfter, conclusion.StaleSession = "", 0, false
	}
	return conclusion
}

func interruption(ctx context.Context) string {
	if cause := context.Cause(ctx); !errors.Is(cause, context.Canceled) {
		return fmt.Sprintf("The agent was stopped: %v.", cause)
	}
	return "The agent was stopped."
}
