package driver

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"

	"crewctl.dev/crewctl/api/v1alpha1"
	"crewctl.dev/crewctl/internal/secret"
)

const maxMessage = 1000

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

	conclusion := launch(ctx, adapter, request)
	if conclusion.StaleSession && request.Resume != "" {
		request.Logf("[crewctl: the earlier conversation is gone; starting a new one]")
		request.Resume = ""
		conclusion = launch(ctx, adapter, request)
	}

	result := checkAnswer(conclusion.Result, request.AnswerRequired)
	result.Message = request.Shorten(result.Message, maxMessage)
	result.Text = request.Shorten(result.Text, MaxAnswer)
	for i, command := range result.Denied {
		result.Denied[i] = request.Shorten(command, maxMessage)
	}
	return result
}

func launch(ctx context.Context, adapter Adapter, request Request) Conclusion {
	fail := func(outcome v1alpha1.Outcome, message string) Conclusion {
		return Conclusion{Result: Result{Outcome: outcome, Message: message}}
	}
	if ctx.Err() != nil {
		return fail(v1alpha1.OutcomeInterrupted, interruption(ctx))
	}
	program, err := Locate(adapter, request.Route, request.Env, request.Dir)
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
	}
	return conclusion
}

func interruption(ctx context.Context) string {
	if cause := context.Cause(ctx); !errors.Is(cause, context.Canceled) {
		return fmt.Sprintf("The agent was stopped: %v.", cause)
	}
	return "The agent was stopped."
}

func checkAnswer(result Result, required bool) Result {
	problem := ""
	switch {
	case len(result.Answer) > MaxAnswer:
		problem = fmt.Sprintf("The answer is larger than %d KiB.", MaxAnswer>>10)
	case result.Answer != nil && !IsObject(result.Answer):
		problem = "The answer is not one whole JSON object."
	case result.Answer == nil && required:
		problem = "The agent finished without the answer that its role requires."
	default:
		return result
	}
	result.Answer = nil
	if result.Outcome == v1alpha1.OutcomeSucceeded {
		result.Outcome, result.Message = v1alpha1.OutcomeInvalidAnswer, problem
	}
	return result
}
