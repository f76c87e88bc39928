package model

import (
	"encoding/json"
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
	// ThoughtTokens are reported beside those, to gemini alone.
	ThoughtTokens int

	// Status makes the reply an HTTP error, with Headers.
	Status  int
	Headers map[string]string
	// Error is merged into the error object, in the vendor's own terms.
	Error map[string]any
	// Cut ends the response half way.
	Cut bool
	// Hang never answers.
	Hang bool
}

// mcpPrefix starts Claude Code's name for such a tool.
const mcpPrefix = "mcp__crewctl__"

type object = map[string]any

// Text ends the turn with text.
func Text(text string) Reply { return Reply{Text: text} }

// Tool calls a tool.
func Tool(name string, input any) Reply { return Reply{Tool: name, Input: input} }

// Bash runs a shell line.
func Bash(command string) Reply { return Tool("Bash", object{"command": command}) }

// Unconfined asks to run a shell line outside the CLI's sandbox.
func Unconfined(command string) Reply {
	return Tool("Bash", object{"command": command, "dangerouslyDisableSandbox": true})
}

// Write writes a file, whose path may be relative. Claude Code wants an existing file to be read first.
func Write(path, content string) Reply {
	return Tool("Write", object{"file_path": path, "content": content})
}

// Read reads a file.
func Read(path string) Reply { return Tool("Read", object{"file_path": path}) }

// MCP calls a tool of the MCP server that is named crewctl.
func MCP(tool string, input any) Reply { return Tool(mcpPrefix+tool, input) }

// Answer ends the turn with a structured answer. Use json.RawMessage for one that is JSON already.
func Answer(answer any) Reply { return Tool("StructuredOutput", answer) }

// HTTPError fails the call.
func HTTPError(status int, message string) Reply { return Reply{Status: status, Text: message} }

// CutStream starts an answer and does not finish it.
func CutStream(text string) Reply { return Reply{Text: text, Cut: true} }

// Hang never answers.
func Hang() Reply { return Reply{Hang: true} }

// argument returns a field of the input that Bash, Unconfined, Write or Read made.
func (r Reply) argument(name string) any { return r.Input.(object)[name] }

// answerAsText is for the CLIs that take an answer from the final text.
func (r Reply) answerAsText() Reply {
	if r.Tool == "StructuredOutput" {
		r.Tool, r.Text = "", string(encode(r.Input))
	}
	return r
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
