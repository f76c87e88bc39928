package cursor

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"

	"crewctl.dev/crewctl/api/v1alpha1"
	"crewctl.dev/crewctl/internal/provider/driver"
	"crewctl.dev/crewctl/internal/provider/guard"
)

type event struct {
	Type, Subtype string
	Session       string `json:"session_id"`
	Message       struct{ Content []struct{ Text string } }
	// ToolCall has the call under a key such as readToolCall, beside other fields.
	ToolCall map[string]json.RawMessage `json:"tool_call"`
	IsError  bool                       `json:"is_error"`
	Result   string
	Usage    struct{ InputTokens, OutputTokens, CacheReadTokens, CacheWriteTokens int64 }
}

// stream reads one launch.
type stream struct {
	request driver.Request

	session string
	// worked is true once the model has said or done something.
	worked bool
	// text is what was said since the last tool call. A result has all messages joined.
	text    string
	running int
	result  *event
	verdict *driver.Result
}

func (s *stream) parse(line []byte) driver.Signal {
	var e event
	// A field of another type than expected leaves the others as they are read.
	if _ = json.Unmarshal(line, &e); e.Type == "" {
		s.request.LogLine(line)
		return driver.Signal{}
	}
	if s.session == "" && e.Session != "" {
		s.session = e.Session
		s.request.OnSession(e.Session)
	}
	switch e.Type {
	case "assistant":
		s.worked, s.text = true, ""
		for _, block := range e.Message.Content {
			s.text += block.Text
		}
		s.request.Logf("%s", s.text)
	case "tool_call":
		s.worked, s.text = true, ""
		s.readTool(&e)
	case "result":
		s.result = &e
	}
	return driver.Signal{
		Started: true, Alive: slices.Contains([]string{"assistant", "thinking", "tool_call", "result"}, e.Type),
		InTool: s.running > 0, Finished: s.result != nil, Stop: s.verdict != nil,
	}
}

func (s *stream) readTool(e *event) {
	for key, value := range e.ToolCall {
		tool, isCall := strings.CutSuffix(key, "ToolCall")
		if !isCall && key != "function" {
			continue
		}
		var call struct {
			Name   string
			Args   json.RawMessage
			Result map[string]json.RawMessage
		}
		_ = json.Unmarshal(value, &call) // What cannot be read is not shown.
		if e.Subtype == "started" {
			s.running++
			s.request.LogTool(cmp.Or(call.Name, tool), string(call.Args))
			if tool == "task" {
				s.verdict = new(driver.Ended(v1alpha1.OutcomeFailed, "cursor-agent started a sub-agent, which is not allowed."))
			}
			continue
		}
		s.running = max(0, s.running-1)
		success, succeeded := call.Result["success"]
		s.request.LogToolResult(cmp.Or(string(success), string(value)), !succeeded)
		if succeeded && s.request.ReadOnly && slices.Contains([]string{"write", "edit", "delete"}, tool) {
			s.verdict = new(driver.Ended(v1alpha1.OutcomeFailed, "cursor-agent changed a file in a read-only role."))
		}
	}
}

func (s *stream) conclude(ending driver.Ending) driver.Conclusion {
	result := s.judge(ending)
	result.Session = s.session
	if s.result != nil {
		u := s.result.Usage
		result.Usage = guard.Tokens(u.InputTokens + u.OutputTokens + u.CacheReadTokens + u.CacheWriteTokens)
	}
	unexplained := result.Cause == driver.CauseTask || result.Outcome == v1alpha1.OutcomeStartFailed
	return driver.Conclusion{Result: result, StaleSession: !s.worked && unexplained && !ending.Stopped}
}

func (s *stream) judge(ending driver.Ending) driver.Result {
	r := s.result
	switch {
	case s.verdict != nil:
		return *s.verdict
	case r == nil || r.IsError || r.Subtype != "success" || !ending.Exit.Success() && !ending.Stopped:
	case strings.TrimSpace(r.Result+s.text) == "":
		return driver.Ended(v1alpha1.OutcomeInvalidAnswer, "cursor-agent's answer was empty.")
	default:
		return driver.Result{Outcome: v1alpha1.OutcomeSucceeded, Text: s.text}
	}
	// The reason is on stderr. A result's text is the model's.
	if strings.Contains(ending.Stderr, "Cannot use this model") || strings.Contains(ending.Stderr, "unknown option") {
		return driver.Ended(v1alpha1.OutcomeProviderUnavailable, "cursor-agent cannot be used: %s", ending.Stderr)
	}
	result := guard.Failure(name, cmp.Or(ending.Stderr, "it ended with "+ending.Exit.String()), "Run cursor-agent login, or correct CURSOR_API_KEY.")
	if result.Cause == driver.CauseTask && s.session == "" {
		return driver.Ended(v1alpha1.OutcomeStartFailed, "cursor-agent ended with %s before it started. %s", ending.Exit, ending.Stderr)
	}
	return result
}
