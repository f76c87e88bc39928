package codex

import (
	"cmp"
	"net/http"
	"regexp"
	"strings"
	"time"

	"crewctl.dev/crewctl/api/v1alpha1"
	"crewctl.dev/crewctl/internal/provider/driver"
)

const (
	maxReason   = 1000
	loginAdvice = "Run codex login, or correct its API key."
	// One retry lets Codex refresh a login, or ride out a brief limit or server error.
	briefRetries = 1
	// connectionRetries is the number after which Codex gives up WebSockets for HTTP, which may well work.
	connectionRetries = 5
	// limitPatience bounds the wait for a retry. Codex sleeps as long as a rate limit asks, and does not say so.
	limitPatience = 5 * time.Second
)

// retries follows the failures of one model call.
type retries struct {
	count int
	last  driver.Result
	at    time.Time
}

// note returns a result if further retries are not worth waiting for.
func (r *retries) note(e turnError, now time.Time) *driver.Result {
	r.count, r.last, r.at = r.count+1, judgeError(e, now), now
	limit := connectionRetries
	if _, status := e.kind(); status == http.StatusUnauthorized || status == http.StatusTooManyRequests ||
		strings.Contains(e.reason(), "high demand") || strings.Contains(e.Message, "waiting for network") {
		limit = briefRetries
	}
	if r.count > limit && r.last.Cause != driver.CauseTask {
		return new(r.last)
	}
	return nil
}

// overdue returns a result if Codex is sleeping out a long rate limit.
func (r *retries) overdue(now time.Time) *driver.Result {
	if r.last.Cause == driver.CauseRateLimit && now.Sub(r.at) > limitPatience {
		return new(r.last)
	}
	return nil
}

func (s *stream) conclude(ending driver.Ending) driver.Conclusion {
	result := s.judge(ending)
	result.Usage, result.Session, result.Denied = s.meter.usage(), s.thread, s.denied
	return driver.Conclusion{Result: result, StaleSession: s.stale}
}

// judge reads only what Codex says, never the words of the model or of a tool.
func (s *stream) judge(ending driver.Ending) driver.Result {
	switch {
	case s.verdict != nil:
		return *s.verdict
	case s.thread == "":
		return driver.Ended(v1alpha1.OutcomeStartFailed, "codex ended with %s before it started. %s", ending.Exit, ending.Stderr)
	case s.ended == nil:
		return driver.Ended(v1alpha1.OutcomeFailed, "codex ended with %s and no result.", ending.Exit)
	case s.ended.Status == "failed":
		return judgeError(s.ended.Error, s.now())
	case s.ended.Status != "completed":
		return driver.Ended(v1alpha1.OutcomeFailed, "codex was interrupted before it finished.")
	case strings.TrimSpace(s.lastText) == "":
		return driver.Ended(v1alpha1.OutcomeInvalidAnswer, "codex's answer was empty.")
	}
	result := driver.Result{Outcome: v1alpha1.OutcomeSucceeded, Text: s.lastText}
	if s.schema != nil {
		result = result.WithAnswerFromText()
		result.Answer = withoutNulls(result.Answer)
	}
	return result
}

func (e turnError) reason() string { return cmp.Or(e.AdditionalDetails, e.Message) }

func judgeError(e turnError, now time.Time) driver.Result {
	kind, status := e.kind()
	reason, cause := e.reason(), driver.CauseOfStatus(status)
	switch {
	case kind == "contextWindowExceeded" || strings.Contains(reason, "context_length_exceeded"):
		return driver.Failure(name, driver.CauseContextOverflow, "")
	case strings.HasPrefix(reason, "Incomplete response returned"):
		return driver.Ended(v1alpha1.OutcomeInvalidAnswer, "codex's answer was cut off (%s).", reason)
	case kind == "unauthorized" || cause == driver.CauseLogin || strings.HasPrefix(reason, "Missing environment variable"):
		return driver.Failure(name, driver.CauseLogin, strings.TrimSuffix(reason, ".")+". "+loginAdvice)
	// No wait cures these.
	case kind == "modelNotFound" || status == http.StatusNotFound || strings.HasSuffix(kind, "SpendLimitExceeded") ||
		strings.HasPrefix(reason, "Quota exceeded"):
		return driver.Ended(v1alpha1.OutcomeProviderUnavailable, "codex cannot be used: %s", reason)
	case kind == "usageLimitExceeded":
		cause = driver.CauseUsageLimit
	case kind == "rateLimitExceeded":
		cause = driver.CauseRateLimit
	case kind == "serverOverloaded" || kind == "internalServerError" || strings.HasSuffix(kind, "Unavailable"),
		status == 0 && (kind == "httpConnectionFailed" || strings.HasPrefix(kind, "response")),
		strings.HasPrefix(reason, "stream disconnected"):
		cause = driver.CauseOutage
	}
	result := driver.Failure(name, cause, reason)
	if cause.Passes() {
		result.RetryAfter = cmp.Or(driver.WaitIn(reason), untilReset(reason, now))
	}
	return result
}

var resetTime = regexp.MustCompile(`(?i)try again at (?:(\w{3} \d+)\w\w(, \d{4}) )?(\d+:\d\d [AP]M)`)

// untilReset reads the end of a usage limit, which Codex gives in local time, to the minute, and with a date unless
// that is today's.
func untilReset(reason string, now time.Time) time.Duration {
	match := resetTime.FindStringSubmatch(reason)
	if match == nil {
		return 0
	}
	const dayLayout = "Jan 2, 2006"
	day := cmp.Or(match[1]+match[2], now.Format(dayLayout))
	reset, err := time.ParseInLocation(dayLayout+" 3:04 PM", day+" "+match[3], now.Location())
	if err != nil {
		return 0
	}
	return max(0, reset.Add(time.Minute).Sub(now))
}
