package claude

import "strings"

// A user line that is queued when a turn ends starts another turn. So a message is held until Claude Code calls this
// hook, which it does between a reply's tool calls and the next model call, and waits for.
const (
	pauseEvent = "PostToolBatch"
	pauseHook  = "crewctl-steer"
	answerTool = "StructuredOutput"
)

// steer holds a message for the next pause.
func (s *stream) steer(id, text string) string {
	message := userMessage(text)
	// A composed message is not searched for @file or /command.
	message["uuid"], message["client_composed"] = id, true
	s.held = append(s.held, jsonLine(message))
	return ""
}

// release returns the messages that may go in at a pause. After an answer, no model call follows.
func (s *stream) release() string {
	if s.answering {
		return ""
	}
	lines := strings.Join(s.held, "")
	s.held = nil
	return lines
}
