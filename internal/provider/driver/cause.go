package driver

import (
	"fmt"
	"net/http"
	"regexp"
	"strings"
	"time"

	"crewctl.dev/crewctl/api/v1alpha1"
)

// Cause is a kind of failure. An adapter reads it from what its program says, never from the words of the model
// or of a tool.
type Cause string

// The kinds of failure.
const (
	CauseLogin           Cause = "login"
	CauseRateLimit       Cause = "rate limit"
	CauseUsageLimit      Cause = "usage limit"
	CauseContextOverflow Cause = "context overflow"
	CauseOutage          Cause = "outage"
	CauseTask            Cause = "task failure"
)

// Passes reports whether waiting is the cure.
func (c Cause) Passes() bool { return c == CauseRateLimit || c == CauseUsageLimit || c == CauseOutage }

// CauseOfStatus returns the cause behind the HTTP status of a model call.
func CauseOfStatus(status int) Cause {
	switch {
	case status == http.StatusUnauthorized || status == http.StatusForbidden:
		return CauseLogin
	case status == http.StatusTooManyRequests:
		return CauseRateLimit
	case status == http.StatusRequestTimeout || status >= http.StatusInternalServerError:
		return CauseOutage
	}
	return CauseTask
}

var namedWait = regexp.MustCompile(`(?i)(?:retry|retrying|try again|reset) (?:in|after) ((?:\d+(?:\.\d+)?(?:ms|h|m|s))+)`)

// WaitIn returns the wait that an API's error message names, as in "try again in 20s", or else zero.
func WaitIn(message string) time.Duration {
	match := namedWait.FindStringSubmatch(message)
	if match == nil {
		return 0
	}
	wait, _ := time.ParseDuration(match[1]) // One that is too long to hold is unknown.
	return wait
}

// Ended returns a result with an outcome and a message.
func Ended(outcome v1alpha1.Outcome, format string, args ...any) Result {
	return Result{Outcome: outcome, Message: strings.TrimSpace(fmt.Sprintf(format, args...))}
}

// Failure returns the result that a cause leads to. The detail, which may be empty, is the program's own reason and
// any advice.
func Failure(provider string, cause Cause, detail string) Result {
	outcome, wording := v1alpha1.OutcomeFailed, " failed"
	switch cause {
	case CauseLogin:
		outcome, wording = v1alpha1.OutcomeProviderUnavailable, "'s login was refused"
	case CauseRateLimit:
		outcome, wording = v1alpha1.OutcomeRateLimited, " is rate-limited"
	case CauseUsageLimit:
		outcome, wording = v1alpha1.OutcomeRateLimited, " has reached its usage limit"
	case CauseOutage:
		outcome, wording = v1alpha1.OutcomeRateLimited, "'s API is not answering"
	case CauseContextOverflow:
		wording = "'s conversation does not fit the model's context (make the task smaller)"
	case CauseTask:
	}
	if detail = strings.TrimSpace(detail); detail != "" {
		wording += ": " + detail
	}
	return Result{Outcome: outcome, Cause: cause, Message: provider + strings.TrimSuffix(wording, ".") + "."}
}
