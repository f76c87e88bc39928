package model

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
)

// claude is Anthropic's Messages API.
type claude struct{}

type claudeBody struct {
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

func (claude) read(_ *http.Request, data []byte) (Request, error) {
	var body claudeBody
	err := json.Unmarshal(data, &body)
	request := Request{CLI: "claude", Model: body.Model, System: body.System.text(), unstreamed: !body.Stream}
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
	return request, err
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
	r.addPrompt(prompt.text())
}

func (claude) errorBody(r Reply) object {
	kinds := map[int]string{
		400: "invalid_request_error", 401: "authentication_error", 403: "permission_error",
		404: "not_found_error", 429: "rate_limit_error", 529: "overloaded_error",
	}
	return object{"type": "error", "error": object{"type": cmp.Or(kinds[r.Status], "api_error"), "message": r.Text}}
}

func (claude) events(r Reply, request Request, serial int64) []object {
	whole, empty := object{"type": "text", "text": r.Text}, object{"type": "text", "text": ""}
	delta, stop := object{"type": "text_delta", "text": r.Text}, cmp.Or(r.StopReason, "end_turn")
	if r.Tool != "" {
		call := func(input any) object {
			return object{"type": "tool_use", "id": fmt.Sprint("toolu_", serial), "name": r.Tool, "input": input}
		}
		whole, empty = call(r.Input), call(object{})
		delta, stop = object{"type": "input_json_delta", "partial_json": string(encode(r.Input))}, cmp.Or(r.StopReason, "tool_use")
	}
	output := r.OutputTokens
	message := func(content []object, stop any, output int) object {
		return object{
			"id": fmt.Sprint("msg_", serial), "type": "message", "role": "assistant", "model": request.Model,
			"content": content, "stop_reason": stop,
			"usage": object{"input_tokens": r.InputTokens, "output_tokens": output},
		}
	}
	if request.unstreamed {
		return []object{message([]object{whole}, stop, output)}
	}
	return []object{
		{"type": "message_start", "message": message([]object{}, nil, 1)},
		{"type": "content_block_start", "index": 0, "content_block": empty},
		{"type": "content_block_delta", "index": 0, "delta": delta},
		{"type": "content_block_stop", "index": 0},
		{"type": "message_delta", "delta": object{"stop_reason": stop}, "usage": object{"output_tokens": output}},
		{"type": "message_stop"},
	}
}
