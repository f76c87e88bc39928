package grok

import (
	"cmp"
	"encoding/json"
	"fmt"
	"regexp"
	"strings"

	"crewctl.dev/crewctl/api/v1alpha1"
	"crewctl.dev/crewctl/internal/provider/driver"
	"crewctl.dev/crewctl/internal/provider/guard"
)

const (
	loginAdvice = "Run grok login, or correct XAI_API_KEY."
	// briefRetries ride out a short outage. Left alone, grok retries for minutes.
	briefRetries = 2
)

type event struct {
	Type, Data, Message, StopReason string
	ToolCallID, ToolName, Status    string
	RawInput                        json.RawMessage
	Content                         []struct{ Content struct{ Text string } }
	Usage                           usage
	// USD is absent unless the whole cost is known.
	USD float64 `json:"total_cost_usd"`
}

type usage struct {
	Input      int64 `json:"input_tokens"`
	Output     int64 `json:"output_tokens"`
	CacheRead  int64 `json:"cache_read_input_tokens"`
	CacheWrite int64 `json:"cache_creation_input_tokens"`
}

func (u usage) tokens() int64 { return u.Input + u.Output + u.CacheRead + u.CacheWrite }

// stream reads one launch.
type stream struct {
	request driver.Request
	session string
	started bool

	// text is the message that is being written, and said the last whole one since a tool call.
	text strings.Builder
	said string
	// commands has the tool calls that are running, each with its shell line if it has one.
	commands map[string]string
	// refused names the call that ended the turn.
	refused string
	denied  driver.Denials
	tokens  int64
	// status is that of the model calls that have failed in a row.
	status, failures int
	last             *event
	verdict          *driver.Result
}

func (s *stream) parse(line []byte) driver.Signal {
	var e event
	// A field of another type than expected leaves the others as they are read.
	if _ = json.Unmarshal(line, &e); e.Type == "" {
		s.request.LogLine(line)
		return driver.Signal{}
	}
	if e.Type != "error" && !s.started {
		s.started = true
		s.request.OnSession(s.session)
	}
	switch e.Type {
	case "available_commands":
		return driver.Signal{Started: true, InTool: len(s.commands) > 0}
	case "text":
		if s.text.Len() <= driver.MaxAnswer {
			s.text.WriteString(e.Data)
		}
	case "usage":
		s.endMessage()
		s.tokens, s.status, s.failures = s.tokens+e.Usage.tokens(), 0, 0
		s.request.OnUsage(guard.Tokens(s.tokens))
	case "tool_call":
		s.endMessage()
		var input struct{ Command string }
		_ = json.Unmarshal(e.RawInput, &input) // Only the shell has this one.
		s.said, s.commands[e.ToolCallID] = "", input.Command
		s.request.LogTool(e.ToolName, cmp.Or(input.Command, string(e.RawInput)))
	case "tool_call_update":
		s.endTool(&e)
	case "end", "error":
		s.endMessage()
		if s.last == nil || s.last.Type != "error" {
			s.last = &e
		}
	}
	return driver.Signal{Started: true, Alive: true, InTool: len(s.commands) > 0, Finished: s.last != nil}
}

// endMessage logs a message whole, so that a secret is never split.
func (s *stream) endMessage() {
	if s.text.Len() > 0 {
		s.said = s.text.String()
		s.request.Logf("%s", s.said)
		s.text.Reset()
	}
}

func (s *stream) endTool(e *event) {
	if e.Status != "completed" && e.Status != "failed" {
		return
	}
	command, output := s.commands[e.ToolCallID], ""
	delete(s.commands, e.ToolCallID)
	for _, part := range e.Content {
		output += part.Content.Text
	}
	s.request.LogToolResult(output, e.Status == "failed")
	if e.Status == "failed" && strings.HasPrefix(output, "User cancelled the execution") {
		s.refused = cmp.Or(command, "a change outside the worktree")
		if command != "" && !s.request.ReadOnly {
			s.denied.Note(command, s.request.Route.Allow)
		}
	}
}

var (
	colour     = regexp.MustCompile("\x1b\\[[0-9;]*m")
	failedCall = regexp.MustCompile(`^\S+ +ERROR [\w/ ]*API error (status=\d{3})`)
)

func (s *stream) parseStderr(line []byte) driver.Signal {
	line = colour.ReplaceAll(line, nil)
	s.request.LogLine(line)
	if match := failedCall.FindSubmatch(line); match != nil {
		s.status, s.failures = guard.Status(string(match[1])), s.failures+1
		if cause := driver.CauseOfStatus(s.status); cause.Passes() && s.failures > briefRetries {
			s.verdict = new(driver.Failure(name, cause, fmt.Sprint("HTTP ", s.status)))
		}
	}
	return driver.Signal{Stop: s.verdict != nil}
}

func (s *stream) conclude(ending driver.Ending) driver.Conclusion {
	result := s.judge(ending)
	result.Usage, result.Denied = guard.Tokens(s.tokens), s.denied
	if s.last != nil {
		result.Usage = guard.Tokens(max(s.tokens, s.last.Usage.tokens()))
		if s.last.USD > 0 {
			result.Usage.USD = &s.last.USD
		}
	}
	if s.started {
		result.Session = s.session
	}
	return driver.Conclusion{Result: result, StaleSession: !s.started && !ending.Stopped}
}

func (s *stream) judge(ending driver.Ending) driver.Result {
	e := s.last
	switch {
	case e != nil && e.Type == "error":
		return s.judgeError(e.Message)
	case s.verdict != nil && e == nil:
		return *s.verdict
	case !s.started:
		return driver.Ended(v1alpha1.OutcomeStartFailed, "grok ended with %s before it started. %s", ending.Exit, colour.ReplaceAllString(ending.Stderr, ""))
	case e == nil:
		return driver.Ended(v1alpha1.OutcomeFailed, "grok ended with %s and no result.", ending.Exit)
	case e.StopReason == "cancelled" && s.refused != "":
		// grok ends its turn at a refusal. Asking for the answer again lets it go on.
		return driver.Ended(v1alpha1.OutcomeInvalidAnswer, "grok's turn ended because this is not allowed: %s\nGo on without it.", s.refused)
	case e.StopReason == "max_tokens" || e.StopReason == "refusal":
		return driver.Ended(v1alpha1.OutcomeInvalidAnswer, "grok's answer was cut off (%s).", e.StopReason)
	case e.StopReason != "end_turn" || !ending.Exit.Success() && !ending.Stopped:
		return driver.Ended(v1alpha1.OutcomeFailed, "grok stopped early (%s), with %s.", e.StopReason, ending.Exit)
	case strings.TrimSpace(s.said) == "":
		return driver.Ended(v1alpha1.OutcomeInvalidAnswer, "grok's answer was empty.")
	}
	return driver.Result{Outcome: v1alpha1.OutcomeSucceeded, Text: s.said}
}

func (s *stream) judgeError(message string) driver.Result {
	if strings.Contains(message, "unknown model id") {
		return driver.Ended(v1alpha1.OutcomeProviderUnavailable, "grok cannot be used: %s", message)
	}
	if s.status != 0 && guard.Status(message) == 0 {
		message = fmt.Sprintf("%s (HTTP %d)", message, s.status)
	}
	return guard.Failure(name, message, loginAdvice)
}
