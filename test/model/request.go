package model

import (
	"slices"
)

// Request is one model call.
type Request struct {
	// CLI is claude, codex or gemini.
	CLI    string
	Model  string
	System string
	// Prompt is the text of the first user message, and LastPrompt that of the last one that has any. Both
	// leave out the CLI's own reminders.
	Prompt, LastPrompt string
	// Turn is the number of replies in the conversation so far: 0 in its first call.
	Turn int
	// ToolResult is the result of the last tool call, and ToolFailed whether that was an error or a refusal,
	// which codex does not say.
	ToolResult string
	ToolFailed bool
	// Tools are the names of the tools on offer.
	Tools []string
	// Conversation is all the text of all messages, reminders included.
	Conversation string
	// Key is the API key that it came with.
	Key string
	// Body is the request as it was sent.
	Body string

	unstreamed bool
}

// Offers reports whether a tool is on offer.
func (r Request) Offers(tool string) bool { return slices.Contains(r.Tools, tool) }

func (r *Request) addPrompt(text string) {
	if text != "" {
		r.LastPrompt = text
	}
	if r.Prompt == "" {
		r.Prompt = r.LastPrompt
	}
}
