package claude

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"crewctl.dev/crewctl/api/v1alpha1"
	"crewctl.dev/crewctl/internal/provider/driver"
)

// stream follows one launch's output. It keeps a fixed number of events, however long the run.
type stream struct {
	request driver.Request
	policy  policy
	now     func() time.Time

	session string
	// open holds the names of the tool calls that are under way, by id.
	open     map[string]string
	lastText string
	denied   driver.Denials
	meter    meter
	// held are the user lines that wait for a pause, and answering is true if the latest reply gives the answer.
	held      []string
	answering bool
	// apiError is Claude Code's name for the failure of the latest model call.
	apiError string
	resetsAt time.Time
	// verdict is set when the outcome is clear before the result.
	verdict *driver.Result
	result  *event
}

func newStream(request driver.Request, policy policy) *stream {
	return &stream{request: request, policy: policy, now: time.Now, open: map[string]string{}, meter: meter{resumed: request.Resume != ""}}
}

func (s *stream) parse(line []byte) driver.Signal {
	var e event
	// Event types that are not read here may use the same keys for other things.
	err := json.Unmarshal(line, &e)
	if _, otherType := errors.AsType[*json.UnmarshalTypeError](err); e.Type == "" || err != nil && (!otherType || e.Type == "result") {
		s.request.LogLine(line)
		return s.withTools(driver.Signal{})
	}
	s.meter.count(&e)
	s.request.OnUsage(s.meter.usage())
	if s.result != nil {
		// A nudge that came too late starts another turn, which must not replace the answer.
		return driver.Signal{Stop: e.Subtype == "init" || e.Type == "stream_event" || e.Type == "assistant"}
	}

	signal := driver.Signal{Started: true}
	switch e.Type {
	case "system":
		s.system(&e)
		signal.Listening = e.Subtype == "init"
	case "command_lifecycle":
		if e.State == "started" {
			signal.Added = e.Command
		}
	case "stream_event":
		signal.Alive = e.Partial.Type != "ping"
		signal.Replying = e.Partial.Type == "message_start"
	case "assistant":
		signal.Alive, signal.Replying, s.apiError = true, e.Error == "", e.Error
		s.transcribe(e.Message.Content)
	case "user":
		signal.Alive = s.toolResults(e.Message.Content)
	case "control_request":
		signal.Reply = s.answer(&e)
	case "rate_limit_event":
		s.resetsAt = time.Time{}
		if e.RateLimit.Status == "rejected" {
			s.resetsAt = time.Unix(e.RateLimit.ResetsAt, 0)
		}
	case "result":
		s.result, signal.Finished = &e, true
	}
	signal.Stop = s.verdict != nil
	return s.withTools(signal)
}

func (s *stream) withTools(signal driver.Signal) driver.Signal {
	for _, tool := range s.open {
		signal.InTool, signal.Waiting = true, signal.Waiting || strings.HasPrefix(tool, teamTools)
	}
	return signal
}

func (s *stream) system(e *event) {
	switch e.Subtype {
	case "init":
		s.session = e.SessionID
		s.request.OnSession(s.session)
		s.request.Logf("[claude: model %s, session %s]", e.Model, e.SessionID)
		// Claude Code would carry on without a schema that it cannot compile, or an agent that it cannot find.
		if len(s.request.Schema) > 0 && !slices.Contains(e.Tools, answerTool) {
			s.verdict = new(driver.Ended(v1alpha1.OutcomeStartFailed, "claude did not accept the answer's schema."))
		}
		if agent := s.request.Route.Agent; agent != "" && !slices.Contains(e.Agents, agent) {
			s.verdict = &driver.Result{Outcome: v1alpha1.OutcomeProviderUnavailable, Message: fmt.Sprintf(
				"claude has no agent %q: define it in ~/.claude/agents, or use one of %s.", agent, strings.Join(e.Agents, ", "))}
		}
		if s.request.Tools != nil && !slices.ContainsFunc(e.Tools, func(tool string) bool { return strings.HasPrefix(tool, teamTools) }) {
			s.request.Logf("[claude: going on without the team's tools]")
		}
	case "api_retry":
		s.request.Logf("[claude: the model call failed (%s); retry %d]", e.Error, e.Attempt)
		if s.verdict == nil {
			s.verdict = judgeRetry(e)
		}
	case "model_fallback":
		s.request.Logf("[claude: switched to the model %s]", e.FallbackModel)
	}
}

func (s *stream) transcribe(blocks content) {
	for _, b := range blocks {
		switch b.Type {
		case "text":
			s.lastText = b.Text
			s.request.Logf("%s", b.Text)
		case "tool_use":
			s.open[b.ID], s.answering = b.Name, s.answering || b.Name == answerTool
			input := inputOf(b.Input)
			subject := cmp.Or(input.Command, input.File, input.Pattern, string(b.Input))
			s.request.LogTool(b.Name, subject)
		}
	}
}

// toolResults reports whether there were any.
func (s *stream) toolResults(blocks content) (found bool) {
	for _, b := range blocks {
		if b.Type != "tool_result" {
			continue
		}
		found = true
		delete(s.open, b.CallID)
		s.request.LogToolResult(b.Content.text(), b.IsError)
	}
	return found
}

// answer replies to a question from Claude Code, which waits until it has one.
func (s *stream) answer(e *event) string {
	response := object{"subtype": "success", "request_id": e.RequestID}
	command := inputOf(e.Request.Input).Command
	var messages string
	switch {
	case e.Request.Subtype == "hook_callback":
		response["response"], messages, s.answering = object{}, s.release(), false
	case e.Request.Subtype != "can_use_tool":
		response["subtype"], response["error"] = "error", "not supported"
	case s.policy.approves(e.Request.Tool, command):
		response["response"] = object{"behavior": "allow", "updatedInput": e.Request.Input}
	default:
		response["response"] = object{"behavior": "deny", "message": "The team's permissions do not allow this. " +
			"Keep to what your instructions allow, and say in your summary what you could not do."}
		if e.Request.Tool == "Bash" && !s.policy.readOnly { // No entry in allow would help a read-only role.
			s.denied.Note(command, s.policy.lines())
		}
	}
	return messages + jsonLine(object{"type": "control_response", "response": response})
}
