package claude

import (
	"cmp"
	"fmt"
	"net/http"
	"strings"
	"time"

	"crewctl.dev/crewctl/api/v1alpha1"
	"crewctl.dev/crewctl/internal/provider/driver"
)

const (
	// Left alone, Claude Code retries for three minutes. One retry lets it refresh a login, and two ride out
	// a brief rate limit.
	loginRetries, rateLimitRetries = 1, 2
	// longDelay is more than Claude Code's own back-off over those retries, so the server asked for it.
	longDelay = 5 * time.Second

	statusOverloaded = 529
	loginAdvice      = "Run claude auth login, or correct ANTHROPIC_API_KEY."
)

func outcome(outcome v1alpha1.Outcome, format string, args ...any) driver.Result {
	return driver.Result{Outcome: outcome, Message: strings.TrimSpace(fmt.Sprintf(format, args...))}
}

// judgeRetry returns a result if further retries are not worth waiting for.
func judgeRetry(e *event) *driver.Result {
	delay := time.Duration(e.RetryDelayMS) * time.Millisecond
	switch {
	case e.Error == "authentication_failed" && e.Attempt > loginRetries:
		return new(outcome(v1alpha1.OutcomeProviderUnavailable, "claude's login was refused (HTTP %d). %s", e.ErrorStatus, loginAdvice))
	case e.ErrorStatus == http.StatusTooManyRequests && (e.Attempt > rateLimitRetries || delay > longDelay):
		result := outcome(v1alpha1.OutcomeRateLimited, "claude is rate-limited (HTTP 429).")
		if delay > longDelay {
			result.RetryAfter = delay
		}
		return &result
	}
	return nil
}

func (s *stream) conclude(ending driver.Ending) driver.Conclusion {
	result := s.judge(ending)
	result.Usage, result.Denied = s.meter.usage(), s.denied
	if result.Text == "" && s.apiError == "" {
		result.Text = s.lastText
	}
	if s.result == nil || s.result.TerminalReason != "prompt_too_long" { // Resuming that would overflow again.
		result.Session = s.session
	}
	if result.Outcome == v1alpha1.OutcomeRateLimited && s.resetsAt.After(s.now()) {
		result.RetryAfter = s.resetsAt.Sub(s.now())
	}
	return driver.Conclusion{Result: result, StaleSession: s.session == "" && !ending.Stopped}
}

// judge reads only fields that Claude Code sets, never the words of the model or of a tool.
func (s *stream) judge(ending driver.Ending) driver.Result {
	e := s.result
	switch {
	case s.verdict != nil:
		return *s.verdict
	case s.session == "" && e != nil:
		return outcome(v1alpha1.OutcomeStartFailed, "claude did not start: %s", reasonOf(e))
	case s.session == "":
		return outcome(v1alpha1.OutcomeStartFailed, "claude ended with %s before it started. %s", ending.Exit, ending.Stderr)
	case e == nil:
		return outcome(v1alpha1.OutcomeFailed, "claude ended with %s and no result.", ending.Exit)
	case e.IsError || e.Subtype != "success":
		return judgeError(e, s.apiError)
	case !ending.Exit.Success() && !ending.Stopped:
		return outcome(v1alpha1.OutcomeFailed, "claude ended with %s.", ending.Exit)
	case e.Turns == 0:
		return outcome(v1alpha1.OutcomeFailed, "claude finished without calling the model.")
	case e.TerminalReason != "" && e.TerminalReason != "completed":
		return outcome(v1alpha1.OutcomeFailed, "claude stopped early (%s).", e.TerminalReason)
	case e.StopReason == "max_tokens" || e.StopReason == "model_context_window_exceeded" || e.StopReason == "refusal":
		return outcome(v1alpha1.OutcomeInvalidAnswer, "claude's answer was cut off (%s).", e.StopReason)
	case len(e.Structured) > 0 && string(e.Structured) != "null":
		return driver.Result{Outcome: v1alpha1.OutcomeSucceeded, Answer: e.Structured}
	case strings.TrimSpace(e.Result) == "":
		return outcome(v1alpha1.OutcomeInvalidAnswer, "claude's answer was empty.")
	}
	return driver.Result{Outcome: v1alpha1.OutcomeSucceeded, Text: e.Result}
}

func judgeError(e *event, apiError string) driver.Result {
	reason := reasonOf(e)
	switch {
	case e.Subtype == "error_max_budget_usd":
		return outcome(v1alpha1.OutcomeInterrupted, "claude reached the budget.")
	case e.Subtype == "error_max_structured_output_retries":
		return outcome(v1alpha1.OutcomeInvalidAnswer, "claude's answer did not fit the schema: %s", reason)
	case apiError == "max_output_tokens":
		return outcome(v1alpha1.OutcomeInvalidAnswer, "claude's answer was cut off at the output limit.")
	case e.TerminalReason == "prompt_too_long":
		return outcome(v1alpha1.OutcomeFailed, "The conversation does not fit the model's context: make the task smaller.")
	case strings.HasPrefix(e.TerminalReason, "aborted"):
		return outcome(v1alpha1.OutcomeFailed, "claude was interrupted before it finished.")
	case apiError == "authentication_failed" || e.APIStatus == http.StatusUnauthorized:
		return outcome(v1alpha1.OutcomeProviderUnavailable, "claude's login was refused (%s). %s", reason, loginAdvice)
	case apiError == "billing_error" || apiError == "model_not_found" || e.APIStatus == http.StatusForbidden:
		return outcome(v1alpha1.OutcomeProviderUnavailable, "claude cannot be used: %s", reason)
	case apiError == "rate_limit" || apiError == "overloaded" || e.APIStatus == http.StatusTooManyRequests || e.APIStatus == statusOverloaded:
		return outcome(v1alpha1.OutcomeRateLimited, "claude is rate-limited: %s", reason)
	case apiError == "server_error" || e.APIStatus >= http.StatusInternalServerError:
		return outcome(v1alpha1.OutcomeProviderUnavailable, "claude's API is not answering: %s", reason)
	}
	return outcome(v1alpha1.OutcomeFailed, "claude failed: %s", reason)
}

func reasonOf(e *event) string {
	reason, _, _ := strings.Cut(cmp.Or(e.Result, strings.Join(e.Errors, "; "), e.TerminalReason, e.Subtype), "\n")
	return reason
}
