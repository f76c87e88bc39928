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
	// a brief rate limit or outage.
	loginRetries, briefRetries = 1, 2
	// longDelay is more than Claude Code's own back-off over those retries, so the server asked for it.
	longDelay = 5 * time.Second

	name        = "claude"
	loginAdvice = "Run claude auth login, or correct ANTHROPIC_API_KEY."
)

// judgeRetry returns a result if further retries are not worth waiting for.
func judgeRetry(e *event) *driver.Result {
	delay := time.Duration(e.RetryDelayMS) * time.Millisecond
	cause, detail := driver.CauseOfStatus(e.ErrorStatus), fmt.Sprint("HTTP ", e.ErrorStatus)
	if e.ErrorStatus == 0 {
		cause, detail = driver.CauseOutage, "no connection"
	}
	switch {
	case e.Error == "authentication_failed":
		if e.Attempt > loginRetries {
			return new(driver.Failure(name, driver.CauseLogin, detail+". "+loginAdvice))
		}
	case cause.Passes() && (e.Attempt > briefRetries || delay > longDelay):
		result := driver.Failure(name, cause, detail)
		if delay > longDelay {
			result.RetryAfter = delay
		}
		return &result
	}
	return nil
}

func (s *stream) conclude(ending driver.Ending) driver.Conclusion {
	result := s.judge(ending)
	if result.Cause == driver.CauseRateLimit && s.resetsAt.After(s.now()) {
		result = driver.Failure(name, driver.CauseUsageLimit, "until "+s.resetsAt.Format(time.RFC3339))
		result.RetryAfter = s.resetsAt.Sub(s.now())
	}
	result.Usage, result.Session, result.Denied = s.meter.usage(), s.session, s.denied
	if result.Text == "" && s.apiError == "" {
		result.Text = s.lastText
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
		return driver.Ended(v1alpha1.OutcomeStartFailed, "claude did not start: %s", reasonOf(e))
	case s.session == "":
		return driver.Ended(v1alpha1.OutcomeStartFailed, "claude ended with %s before it started. %s", ending.Exit, ending.Stderr)
	case e == nil:
		return driver.Ended(v1alpha1.OutcomeFailed, "claude ended with %s and no result.", ending.Exit)
	case e.IsError || e.Subtype != "success":
		return judgeError(e, s.apiError)
	case !ending.Exit.Success() && !ending.Stopped:
		return driver.Ended(v1alpha1.OutcomeFailed, "claude ended with %s.", ending.Exit)
	case e.Turns == 0:
		return driver.Ended(v1alpha1.OutcomeFailed, "claude finished without calling the model.")
	case e.TerminalReason != "" && e.TerminalReason != "completed":
		return driver.Ended(v1alpha1.OutcomeFailed, "claude stopped early (%s).", e.TerminalReason)
	case e.StopReason == "max_tokens" || e.StopReason == "model_context_window_exceeded" || e.StopReason == "refusal":
		return driver.Ended(v1alpha1.OutcomeInvalidAnswer, "claude's answer was cut off (%s).", e.StopReason)
	case len(e.Structured) > 0 && string(e.Structured) != "null":
		return driver.Result{Outcome: v1alpha1.OutcomeSucceeded, Answer: e.Structured}
	case strings.TrimSpace(e.Result) == "":
		return driver.Ended(v1alpha1.OutcomeInvalidAnswer, "claude's answer was empty.")
	}
	return driver.Result{Outcome: v1alpha1.OutcomeSucceeded, Text: e.Result}
}

func judgeError(e *event, apiError string) driver.Result {
	reason := reasonOf(e)
	switch {
	case e.Subtype == "error_max_budget_usd":
		return driver.Ended(v1alpha1.OutcomeInterrupted, "claude reached the budget.")
	case e.Subtype == "error_max_structured_output_retries":
		return driver.Ended(v1alpha1.OutcomeInvalidAnswer, "claude's answer did not fit the schema: %s", reason)
	case apiError == "max_output_tokens":
		return driver.Ended(v1alpha1.OutcomeInvalidAnswer, "claude's answer was cut off at the output limit.")
	case e.TerminalReason == "prompt_too_long":
		return driver.Failure(name, driver.CauseContextOverflow, "")
	case strings.HasPrefix(e.TerminalReason, "aborted"):
		return driver.Ended(v1alpha1.OutcomeFailed, "claude was interrupted before it finished.")
	case apiError == "authentication_failed" || e.APIStatus == http.StatusUnauthorized:
		return driver.Failure(name, driver.CauseLogin, reason+". "+loginAdvice)
	case apiError == "billing_error" || apiError == "model_not_found" || e.APIStatus == http.StatusForbidden:
		return driver.Ended(v1alpha1.OutcomeProviderUnavailable, "claude cannot be used: %s", reason)
	case apiError == "overloaded" || e.APIStatus >= http.StatusInternalServerError:
		return driver.Failure(name, driver.CauseOutage, reason)
	case apiError == "rate_limit" || e.APIStatus == http.StatusTooManyRequests:
		return driver.Failure(name, driver.CauseRateLimit, reason)
	case apiError == "server_error":
		return driver.Failure(name, driver.CauseOutage, reason)
	}
	return driver.Failure(name, driver.CauseTask, reason)
}

func reasonOf(e *event) string {
	reason, _, _ := strings.Cut(cmp.Or(e.Result, strings.Join(e.Errors, "; "), e.TerminalReason, e.Subtype), "\n")
	return reason
}
