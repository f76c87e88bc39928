package gemini

import (
	"cmp"
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"time"

	"crewctl.dev/crewctl/api/v1alpha1"
	"crewctl.dev/crewctl/internal/provider/driver"
)

const (
	// Left alone, Gemini CLI retries for four minutes. One retry, after five seconds, rides out a brief failure.
	briefRetries = 1
	longDelay    = 5 * time.Second

	codeLoginRequired = -32000
	exitLoginFailed   = 41
)

var (
	// routine matches what every start prints, and the lines of a stack trace.
	routine     = regexp.MustCompile(`^(?:Skipping project agents|Project hooks disabled|Ripgrep is not|\[STARTUP\]|at .*\d\)?(?: \{)?$)`)
	logEntry    = regexp.MustCompile(`^\[[\dTZ:.-]+\] \[(?:WARN|ERROR)\] (.*)`)
	errorClass  = regexp.MustCompile(`^Error when talking to Gemini API.*? _?(\w+Error):`)
	retryLine   = regexp.MustCompile(`^Attempt (\d+) failed(?: with (?:status )?(\d+))?(:)?.*Retrying`)
	badKey      = regexp.MustCompile(`API_KEY_INVALID|API key (?:not valid|expired)|invalid_grant`)
	overflow    = regexp.MustCompile(`exceeds the maximum number of tokens`)
	quotaIsUsed = regexp.MustCompile(`daily quota|quota will reset|limit: 0\b|spending cap`)
)

func loginFailure(reason string) driver.Result {
	return driver.Failure(name, driver.CauseLogin, strings.TrimSuffix(reason, ".")+". Log in by running gemini, or correct GEMINI_API_KEY.")
}

func (s *stream) parseStderr(line []byte) driver.Signal {
	if !routine.Match(line) {
		s.request.LogLine(line)
	}
	return driver.Signal{}
}

// diagnose reads a line of the debug log. Only that tells of retries as they happen, since stderr is held back until
// the exit, and of the class of an error that has no HTTP status.
func (s *stream) diagnose(line []byte) {
	entry := logEntry.FindSubmatch(line)
	if entry == nil {
		return
	}
	if class := errorClass.FindSubmatch(entry[1]); class != nil {
		s.errorClass = string(class[1])
	}
	if s.verdict == nil && s.ended == nil {
		s.verdict = judgeRetry(string(entry[1]))
	}
}

// judgeRetry returns a result if further retries are not worth waiting for.
func judgeRetry(line string) *driver.Result {
	match := retryLine.FindStringSubmatch(line)
	if match == nil {
		return nil
	}
	if attempt, _ := strconv.Atoi(match[1]); attempt <= briefRetries && driver.WaitIn(line) <= longDelay {
		return nil
	}
	status, _ := strconv.Atoi(match[2])
	if match[3] != "" {
		status = http.StatusTooManyRequests // This wording is for a quota that names its wait.
	}
	return new(judgeError(cmp.Or(status, http.StatusServiceUnavailable), "", line))
}

// refused takes the failure of the handshake.
func (s *stream) refused(message driver.RPC) {
	e := message.Error
	if e.Code == codeLoginRequired {
		s.verdict = new(loginFailure(reasonOf(e)))
		return
	}
	s.stale = message.Answers() == "session/load"
	s.verdict = new(driver.Ended(v1alpha1.OutcomeStartFailed, "gemini did not start: %s", reasonOf(e)))
}

func reasonOf(e *driver.RPCError) string { return strings.TrimSpace(e.Message + " " + string(e.Data)) }

func judgeError(status int, class, reason string) driver.Result {
	cause := driver.CauseOfStatus(status)
	switch {
	case cause == driver.CauseLogin || badKey.MatchString(reason):
		return loginFailure(reason)
	case overflow.MatchString(reason):
		return driver.Failure(name, driver.CauseContextOverflow, "")
	case status == http.StatusNotFound || class == "ModelNotFoundError":
		return driver.Ended(v1alpha1.OutcomeProviderUnavailable, "gemini cannot be used with this model: %s", reason)
	case class == "TerminalQuotaError" || quotaIsUsed.MatchString(reason):
		cause = driver.CauseUsageLimit
	case class == "RetryableQuotaError":
		cause = driver.CauseRateLimit
	}
	result := driver.Failure(name, cause, reason)
	if cause.Passes() {
		result.RetryAfter = driver.WaitIn(reason)
	}
	return result
}

func (s *stream) conclude(ending driver.Ending) driver.Conclusion {
	if s.writing.Len() > 0 {
		s.endReply()
	}
	s.debug.drain(s.debugLines)
	s.debug.close()
	result := s.judge(ending)
	result.Usage, result.Session, result.Denied = s.meter.usage(), s.session, s.denied
	return driver.Conclusion{Result: result, StaleSession: s.stale}
}

// judge reads only what Gemini CLI says, never the words of the model or of a tool.
func (s *stream) judge(ending driver.Ending) driver.Result {
	switch {
	case s.verdict != nil:
		return *s.verdict
	case s.session == "" && ending.Exit.Code == exitLoginFailed:
		return loginFailure(ending.Stderr)
	case s.session == "":
		return driver.Ended(v1alpha1.OutcomeStartFailed, "gemini ended with %s before it started. %s", ending.Exit, ending.Stderr)
	case s.ended == nil:
		return driver.Ended(v1alpha1.OutcomeFailed, "gemini ended with %s and no result.", ending.Exit)
	case s.ended.failure != nil:
		return judgeError(s.ended.failure.Code, s.errorClass, reasonOf(s.ended.failure))
	case s.ended.stopReason == "max_tokens": // It says this of the context, not of the answer.
		return driver.Failure(name, driver.CauseContextOverflow, "")
	case s.ended.stopReason == "max_turn_requests":
		return driver.Failure(name, driver.CauseTask, "it went round in a loop, or reached its maxSessionTurns")
	case s.ended.stopReason != "end_turn":
		return driver.Ended(v1alpha1.OutcomeFailed, "gemini stopped early (%s).", s.ended.stopReason)
	case strings.TrimSpace(s.lastText) == "":
		return driver.Ended(v1alpha1.OutcomeInvalidAnswer, "gemini's answer was empty, or was blocked.")
	case s.broken:
		return driver.Ended(v1alpha1.OutcomeInvalidAnswer, "gemini's answer was cut off.")
	}
	return driver.Result{Outcome: v1alpha1.OutcomeSucceeded, Text: s.lastText}
}
