package model

import (
	"encoding/json"
	"slices"
	"strings"
)

// Request is one model call.
type Request struct {
	Model  string
	System string
	// Prompt is the text of the first user message, and LastPrompt that of the last one that has any. Both
	// leave out the CLI's own reminders.
	Prompt, LastPrompt string
	// Turn is the number of replies in the conversation so far: 0 in its first call.
	Turn int
	// ToolResult is the result of the last tool call, and ToolFailed whether that was an error or a refusal.
	ToolResult string
	ToolFailed bool
	// Tools are the names of the tools on offer.
	Tools []string
	// Conversation is all the text of all messages, reminders included.
	Conversation string
}

// Offers reports whether a tool is on offer.
func (r Request) Offers(tool string) bool { return slices.Contains(r.Tools, tool) }

type requestBody struct {
	Model    string
	Stream   bool
	System   blocks
	Tools    []struct{ Name string }
	Messages []struct {
		Role    string
		Content blocks
	}
}

type block struct {
	Type, Text string
	Content    blocks
	IsError    bool `json:"is_error"`
}

// blocks is a list of blocks, or a string that stands for one.
type blocks []block

func (b *blocks) UnmarshalJSON(data []byte) error {
	var text string
	if json.Unmarshal(data, &text) == nil {
		*b = blocks{{Type: "text", Text: text}}
		return nil
	}
	return json.Unmarshal(data, (*[]block)(b))
}

func (b blocks) text() string {
	var texts []string
	for _, one := range b {
		if text := one.Text + one.Content.text(); text != "" {
			texts = append(texts, text)
		}
	}
	return strings.Join(texts, "\n")
}

func (body requestBody) request() Request {
	request := Request{Model: body.Model, System: body.System.text()}
	for _, tool := range body.Tools {
		request.Tools = append(request.Tools, tool.Name)
	}
	for _, message := range body.Messages {
		request.Conversation += message.Content.text() + "\n"
		switch message.Role {
		case "assistant":
			request.Turn++
		case "user":
			request.readUser(message.Content)
		}
	}
	return request
}

func (r *Request) readUser(content blocks) {
	var prompt blocks
	for _, b := range content {
		if b.Type == "tool_result" {
			r.ToolResult, r.ToolFailed = b.Content.text(), b.IsError
		} else if !strings.HasPrefix(b.Text, "<system-reminder>") {
			prompt = append(prompt, b)
		}
	}
	if text := prompt.text(); text != "" {
		r.LastPrompt = text
	}
	if r.Prompt == "" {
		r.Prompt = r.LastPrompt
	}
}
