package gemini

import (
	"bytes"
	"cmp"
	"encoding/json"
	"io"
	"slices"
	"strings"

	"crewctl.dev/crewctl/internal/provider/driver"
)

// payload is the result or the parameters of a message. Each method fills some of the fields.
type payload struct {
	SessionID, StopReason string
	Models                struct{ CurrentModelID string }
	Update, ToolCall      update
}

type update struct {
	SessionUpdate string
	// Content is one block in a chunk of a message, and a list of them for a tool call.
	Content json.RawMessage
	Used    int64
	Meta    struct{ Retry bool } `json:"_meta"`

	ToolCallID, Kind, Title, Status string
	Locations                       []location
}

type location struct{ Path string }

func (u update) text() string {
	var chunk struct{ Text string }
	if json.Unmarshal(u.Content, &chunk) == nil {
		return chunk.Text
	}
	var blocks []struct{ Content struct{ Text string } }
	_ = json.Unmarshal(u.Content, &blocks) // Only text is shown.
	for _, block := range blocks {
		chunk.Text += block.Content.Text
	}
	return chunk.Text
}

// stream holds one launch's conversation over ACP: a handshake, then one prompt.
type stream struct {
	request   driver.Request
	permit    driver.Permit
	toolsName string

	session string
	stale   bool
	// open holds the tool calls that are under way, and whether each is to the team.
	open map[string]bool
	// writing is the reply that the model is writing, and lastText the whole of the one before.
	writing  strings.Builder
	lastText string
	// broken is true from the failure of a reply until one is whole.
	broken bool
	denied driver.Denials
	meter  *meter

	debug      debugLog
	debugLines io.Writer
	errorClass string
	// verdict is set when the outcome is clear before the prompt's end.
	verdict *driver.Result
	ended   *promptEnd
}

type promptEnd struct {
	stopReason string
	failure    *driver.RPCError
}

func (s *stream) parse(line []byte) driver.Signal {
	message, ok := driver.ParseRPC(line)
	if !ok {
		s.request.LogLine(line)
		if s.session == "" && bytes.Contains(line, []byte("Please visit the following URL")) {
			s.verdict = new(loginFailure("it has no saved login"))
		}
		return s.withTools(driver.Signal{Stop: s.verdict != nil})
	}
	var p payload
	// Methods that are not read here may use the same keys for other things.
	_ = json.Unmarshal(append(message.Params, message.Result...), &p)

	var signal driver.Signal
	switch {
	case message.Answers() == "session/prompt":
		s.ended, signal.Finished = &promptEnd{p.StopReason, message.Error}, true
	case message.Error != nil:
		s.refused(message)
	case message.Method == "":
		signal.Reply = s.next(message.Answers(), &p)
	case message.Method == "session/request_permission":
		signal.Reply = message.Reply(object{"outcome": s.approve(p.ToolCall)})
	case message.ID != nil:
		signal.Reply = message.Unsupported()
	case s.session != "": // Until then, updates replay the conversation that is being resumed.
		signal.Alive = s.update(p.Update)
	}
	signal.Started, signal.Stop = s.session != "", s.verdict != nil
	return s.withTools(signal)
}

func (s *stream) withTools(signal driver.Signal) driver.Signal {
	for _, toTeam := range s.open {
		signal.InTool, signal.Waiting = true, signal.Waiting || toTeam
	}
	return signal
}

// next returns the call that follows the response to one.
func (s *stream) next(answered string, p *payload) string {
	switch answered {
	case "initialize":
		params := object{"cwd": s.request.Dir, "mcpServers": servers(s.toolsName, s.request.Tools)}
		if s.request.Resume == "" {
			return driver.RPCCall("session/new", params)
		}
		params["sessionId"] = s.request.Resume
		return driver.RPCCall("session/load", params)
	case "session/new", "session/load":
		s.session = cmp.Or(p.SessionID, s.request.Resume)
		s.meter.begin(s.session)
		s.request.OnSession(s.session)
		s.request.Logf("[gemini: model %s, session %s]", p.Models.CurrentModelID, s.session)
		return driver.RPCCall("session/prompt", object{
			"sessionId": s.session, "prompt": []object{{"type": "text", "text": prompt(s.request, s.permit)}},
		})
	}
	return ""
}

// update reports whether there was a sign of life.
func (s *stream) update(u update) bool {
	switch u.SessionUpdate {
	case "agent_message_chunk":
		if s.writing.Len() <= driver.MaxAnswer {
			s.writing.WriteString(u.text())
		}
	case "agent_thought_chunk":
		if u.Meta.Retry {
			s.request.Logf("[gemini: the model's reply was empty or broke off; retrying]")
			s.writing.Reset()
			s.broken = true
			return false
		}
	case "usage_update":
		s.endReply()
		s.broken = false
		s.meter.streamed += u.Used
		s.request.OnUsage(s.meter.usage())
	case "tool_call":
		if s.writing.Len() > 0 {
			s.endReply()
		}
		// Of the tools that are of no particular kind, only the team's take any time.
		s.open[u.ToolCallID], s.lastText, s.broken = u.Kind == "other" && s.request.Tools != nil, "", false
		s.request.LogTool(u.Kind, u.Title)
	case "tool_call_update":
		delete(s.open, u.ToolCallID)
		s.lastText = ""
		s.request.LogToolResult(u.text(), u.Status == "failed")
	default:
		return false
	}
	return true
}

func (s *stream) endReply() {
	if s.lastText = s.writing.String(); s.lastText != "" {
		s.request.Logf("%s", s.lastText)
	}
	s.writing.Reset()
}

// approve answers a question from Gemini CLI, which waits until it has one. A command's title is its line.
func (s *stream) approve(call update) object {
	granted := s.permit.Full
	switch call.Kind {
	case "execute":
		if granted = s.permit.Runs(call.Title); !granted {
			s.permit.Refuse(call.Title, &s.denied)
		}
	case "edit":
		granted = granted || len(call.Locations) > 0 &&
			!slices.ContainsFunc(call.Locations, func(l location) bool { return !s.permit.Edits(l.Path) })
	}
	if granted {
		return object{"outcome": "selected", "optionId": "proceed_once"}
	}
	return object{"outcome": "cancelled"}
}

func (s *stream) poll() driver.Signal {
	s.request.OnUsage(s.meter.usage())
	s.debug.drain(s.debugLines)
	return driver.Signal{Stop: s.verdict != nil}
}
