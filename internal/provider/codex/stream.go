package codex

import (
	"encoding/json"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"

	"crewctl.dev/crewctl/api/v1alpha1"
	"crewctl.dev/crewctl/internal/provider/driver"
)

// stream holds one launch's conversation with the app server: a handshake, then one turn.
type stream struct {
	request driver.Request
	policy  policy
	schema  object
	key     string
	now     func() time.Time

	thread string
	stale  bool
	// open holds the commands and edits that are under way.
	open     map[string]item
	lastText string
	// answered is true while the model's latest act is a message that it marked as final.
	answered bool
	denied   driver.Denials
	meter    meter
	retries  retries
	// verdict is set when the outcome is clear before the turn's end.
	verdict *driver.Result
	ended   *turn
}

func (s *stream) parse(line []byte) driver.Signal {
	message, ok := driver.ParseRPC(line)
	if !ok {
		s.request.LogLine(line)
		return s.withTools(driver.Signal{})
	}
	if s.ended != nil {
		return driver.Signal{}
	}
	var p payload
	// Methods that are not read here may use the same keys for other things.
	_ = json.Unmarshal(append(message.Params, message.Result...), &p)

	var signal driver.Signal
	switch {
	case message.Error != nil:
		s.refused(message)
	case message.Method == "":
		signal.Reply = s.next(message.Answers(), &p)
	case message.ID != nil:
		signal.Reply = s.approve(message, &p)
	default:
		signal = s.notice(message.Method, &p)
	}
	signal.Started, signal.Stop = s.thread != "", s.verdict != nil
	return s.withTools(signal)
}

func (s *stream) withTools(signal driver.Signal) driver.Signal {
	for _, i := range s.open {
		signal.InTool, signal.Waiting = true, signal.Waiting || i.Type == "mcpToolCall"
	}
	return signal
}

var colour = regexp.MustCompile(`\x1b\[[\d;]*m`)

func (s *stream) parseStderr(line []byte) driver.Signal {
	s.request.LogLine(colour.ReplaceAll(line, nil))
	return driver.Signal{}
}

// next returns the call that follows the response to one.
func (s *stream) next(answered string, p *payload) string {
	switch answered {
	case "initialize":
		if s.key != "" {
			return driver.RPCNotice("initialized") + driver.RPCCall("account/login/start", object{"type": "apiKey", "apiKey": s.key})
		}
		return driver.RPCNotice("initialized") + driver.RPCCall("config/read", object{})
	case "account/login/start":
		return driver.RPCCall("config/read", object{})
	case "config/read":
		params := s.policy.thread(s.request, slices.Collect(maps.Keys(p.Config.Servers)))
		if s.request.Resume == "" {
			return driver.RPCCall("thread/start", params)
		}
		params["threadId"], params["excludeTurns"] = s.request.Resume, true
		return driver.RPCCall("thread/resume", params)
	case "thread/start", "thread/resume":
		s.thread, s.meter.path = p.Thread.ID, p.Thread.Path
		s.request.OnSession(s.thread)
		s.request.Logf("[codex: model %s, session %s]", p.Model, s.thread)
		return driver.RPCCall("turn/start", object{"threadId": s.thread, "input": input(s.request.Prompt), "outputSchema": s.schema})
	}
	return ""
}

func input(text string) []object { return []object{{"type": "text", "text": text}} }

func (s *stream) steer(id, text string) string {
	return driver.RPCCall("turn/steer", object{"threadId": s.thread, "expectedTurnId": s.meter.turn, "clientUserMessageId": id, "input": input(text)})
}

func (s *stream) refused(message driver.RPC) {
	switch reason := message.Error.Message; message.Answers() {
	case "turn/steer": // The turn ended first.
	case "account/login/start":
		s.verdict = new(driver.Failure(name, driver.CauseLogin, reason+". "+loginAdvice))
	default:
		if strings.HasPrefix(reason, "Input exceeds the maximum length") {
			s.verdict = new(driver.Failure(name, driver.CauseContextOverflow, reason))
			return
		}
		s.stale = message.Answers() == "thread/resume"
		s.verdict = new(driver.Ended(v1alpha1.OutcomeStartFailed, "codex did not start: %s", reason))
	}
}

// modelItems are the kinds of item that only a reply of the model starts.
var modelItems = []string{"agentMessage", "reasoning", "commandExecution", "fileChange", "mcpToolCall"}

func (s *stream) notice(method string, p *payload) (signal driver.Signal) {
	switch method {
	case "turn/started":
		s.meter.turn = p.Turn.ID
		signal.Listening, signal.Nudge = true, s.steer("nudge", driver.NudgeText)
	case "turn/completed":
		s.ended, signal.Finished = &p.Turn, true
	case "thread/tokenUsage/updated":
		s.meter.count(p.TurnID, p.TokenUsage.Total.TotalTokens)
		s.request.OnUsage(s.meter.usage())
	case "error":
		if p.WillRetry {
			s.request.Logf("[codex: the model call failed (%s); retrying]", s.request.Shorten(p.Error.reason(), maxReason))
			s.lastText, s.answered, s.verdict = "", false, s.retries.note(p.Error, s.now())
		}
	case "item/started":
		if p.Item.Type == "userMessage" && s.answered {
			// The message came too late. Codex would call the model again, and that reply would replace the answer.
			s.ended = &turn{Status: "completed"}
			return driver.Signal{Finished: true, Reply: driver.RPCCall("turn/interrupt", object{"threadId": s.thread, "turnId": s.meter.turn})}
		}
		s.answered, signal.Added, signal.Replying = false, p.Item.ClientID, slices.Contains(modelItems, p.Item.Type)
		s.begin(p.Item)
	case "item/completed":
		s.complete(p.Item)
	}
	// Our own messages are items too.
	if signal.Alive = strings.HasPrefix(method, "item/") && p.Item.Type != "userMessage"; signal.Alive {
		s.retries = retries{}
	}
	return signal
}

func (s *stream) begin(i item) {
	switch i.Type {
	case "commandExecution":
		s.request.LogTool("shell", s.policy.shellLine(i.Command))
	case "fileChange":
		s.request.LogTool("edit", strings.Join(i.paths(), " "))
	case "mcpToolCall":
		s.request.LogTool(i.Tool, string(i.Arguments))
	default:
		return
	}
	s.open[i.ID], s.lastText = i, ""
}

func (s *stream) complete(i item) {
	delete(s.open, i.ID)
	switch {
	case i.Type == "agentMessage":
		s.lastText, s.answered = i.Text, i.Phase == "final_answer"
		s.request.Logf("%s", i.Text)
	case i.Status == "declined":
		s.request.LogToolResult("the team's permissions do not allow this", true)
	case i.Type == "commandExecution" || i.Type == "mcpToolCall" || i.Status == "failed":
		s.request.LogToolResult(i.output(), i.Status == "failed")
	}
}

// approve answers a question from Codex, which waits until it has one.
func (s *stream) approve(message driver.RPC, p *payload) string {
	var granted bool
	switch message.Method {
	case "item/commandExecution/requestApproval":
		line := s.policy.shellLine(p.Command)
		// Input for a command that runs already, or a host to reach, is never a check.
		granted = s.policy.Full || (p.Kind == "" || p.Kind == "command") && s.policy.Holds(p.Cwd) && s.policy.Runs(line)
		if !granted {
			s.policy.Refuse(line, &s.denied)
		}
	case "item/fileChange/requestApproval":
		paths := s.open[p.ItemID].paths()
		granted = s.policy.Full || len(paths) > 0 && p.GrantRoot == "" &&
			!slices.ContainsFunc(paths, func(path string) bool { return !s.policy.Edits(path) })
	default:
		return message.Unsupported()
	}
	if granted {
		return message.Reply(object{"decision": "accept"})
	}
	return message.Reply(object{"decision": "decline"})
}

func (s *stream) poll() driver.Signal {
	s.request.OnUsage(s.meter.usage())
	if s.verdict == nil {
		s.verdict = s.retries.overdue(s.now())
	}
	return driver.Signal{Stop: s.verdict != nil}
}
