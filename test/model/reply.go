package model

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
)

// Reply is what the model does. Make one with the functions below, and adjust its fields.
type Reply struct {
	// Text is the model's text, or the message of an HTTP error.
	Text string
	// Tool is called with Input, which is anything that encodes as a JSON object.
	Tool  string
	Input any
	// StopReason replaces the natural one, as "max_tokens" does.
	StopReason string
	// InputTokens and OutputTokens are reported as usage. The defaults are 100 and 20.
	InputTokens, OutputTokens int

	// Status makes the reply an HTTP error, with Headers.
	Status  int
	Headers map[string]string
	// Cut ends the response half way.
	Cut bool
	// Hang never answers.
	Hang bool
}

type object = map[string]any

// Text ends the turn with text.
func Text(text string) Reply { return Reply{Text: text} }

// Tool calls a tool.
func Tool(name string, input any) Reply { return Reply{Tool: name, Input: input} }

// Bash runs a shell line.
func Bash(command string) Reply { return Tool("Bash", object{"command": command}) }

// Write writes a file, whose path may be relative. The CLI wants an existing file to be read first.
func Write(path, content string) Reply {
	return Tool("Write", object{"file_path": path, "content": content})
}

// Read reads a file.
func Read(path string) Reply { return Tool("Read", object{"file_path": path}) }

// Answer ends the turn with a structured answer. Use json.RawMessage for one that is JSON already.
func Answer(answer any) Reply { return Tool("StructuredOutput", answer) }

// HTTPError fails the call.
func HTTPError(status int, message string) Reply { return Reply{Status: status, Text: message} }

// CutStream starts an answer and does not finish it.
func CutStream(text string) Reply { return Reply{Text: text, Cut: true} }

// Hang never answers.
func Hang() Reply { return Reply{Hang: true} }

func (r Reply) writeError(w http.ResponseWriter) {
	kinds := map[int]string{
		400: "invalid_request_error", 401: "authentication_error", 403: "permission_error",
		404: "not_found_error", 429: "rate_limit_error", 529: "overloaded_error",
	}
	w.Header().Set("Content-Type", "application/json")
	for name, value := range r.Headers {
		w.Header().Set(name, value)
	}
	w.WriteHeader(r.Status)
	_, _ = w.Write(encode(object{"type": "error", "error": object{"type": cmp.Or(kinds[r.Status], "api_error"), "message": r.Text}}))
}

func (r Reply) writeMessage(w http.ResponseWriter, serial int64, model string, streaming bool) {
	whole, empty := object{"type": "text", "text": r.Text}, object{"type": "text", "text": ""}
	delta, stop := object{"type": "text_delta", "text": r.Text}, cmp.Or(r.StopReason, "end_turn")
	if r.Tool != "" {
		call := func(input any) object {
			return object{"type": "tool_use", "id": fmt.Sprint("toolu_", serial), "name": r.Tool, "input": input}
		}
		whole, empty = call(r.Input), call(object{})
		delta, stop = object{"type": "input_json_delta", "partial_json": string(encode(r.Input))}, cmp.Or(r.StopReason, "tool_use")
	}
	output := cmp.Or(r.OutputTokens, 20)
	message := func(content []object, stop any, output int) object {
		return object{
			"id": fmt.Sprint("msg_", serial), "type": "message", "role": "assistant", "model": model,
			"content": content, "stop_reason": stop,
			"usage": object{"input_tokens": cmp.Or(r.InputTokens, 100), "output_tokens": output},
		}
	}
	if !streaming {
		w.Header().Set("Content-Type", "application/json")
		_, _ = w.Write(sent(encode(message([]object{whole}, stop, output)), r.Cut))
		return
	}
	w.Header().Set("Content-Type", "text/event-stream")
	for _, event := range sent([]object{
		{"type": "message_start", "message": message([]object{}, nil, 1)},
		{"type": "content_block_start", "index": 0, "content_block": empty},
		{"type": "content_block_delta", "index": 0, "delta": delta},
		{"type": "content_block_stop", "index": 0},
		{"type": "message_delta", "delta": object{"stop_reason": stop}, "usage": object{"output_tokens": output}},
		{"type": "message_stop"},
	}, r.Cut) {
		_, _ = fmt.Fprintf(w, "event: %s\ndata: %s\n\n", event["type"], encode(event))
	}
}

func sent[T any](all []T, cut bool) []T {
	if cut {
		return all[:len(all)/2]
	}
	return all
}

// encode panics on a script's mistake, which the server then logs.
func encode(value any) []byte {
	data, err := json.Marshal(value)
	if err != nil {
		panic(err)
	}
	return data
}
