package claude

import (
	"encoding/json"
	"strings"
)

// event is one line of Claude Code's stream-json output. Each type fills some of the fields.
type event struct {
	Type    string `json:"type"`
	Subtype string `json:"subtype"`

	// system
	SessionID     string   `json:"session_id"`
	Model         string   `json:"model"`
	Agents        []string `json:"agents"`
	Tools         []string `json:"tools"`
	Attempt       int      `json:"attempt"`
	RetryDelayMS  float64  `json:"retry_delay_ms"`
	ErrorStatus   int      `json:"error_status"`
	FallbackModel string   `json:"fallback_model"`

	// assistant and user. Error is also the cause of a retry.
	Message struct {
		Content content `json:"content"`
	} `json:"message"`
	Error string `json:"error"`

	// stream_event
	Partial struct {
		Type    string     `json:"type"`
		Usage   tokenCount `json:"usage"`
		Message struct {
			Usage tokenCount `json:"usage"`
		} `json:"message"`
	} `json:"event"`

	// control_request
	RequestID string `json:"request_id"`
	Request   struct {
		Subtype string          `json:"subtype"`
		Tool    string          `json:"tool_name"`
		Input   json.RawMessage `json:"input"`
	} `json:"request"`

	// command_lifecycle
	Command string `json:"command_uuid"`
	State   string `json:"state"`

	// rate_limit_event
	RateLimit struct {
		Status   string `json:"status"`
		ResetsAt int64  `json:"resetsAt"`
	} `json:"rate_limit_info"`

	// result
	IsError        bool            `json:"is_error"`
	Result         string          `json:"result"`
	Errors         []string        `json:"errors"`
	Structured     json.RawMessage `json:"structured_output"`
	Turns          int             `json:"num_turns"`
	StopReason     string          `json:"stop_reason"`
	TerminalReason string          `json:"terminal_reason"`
	APIStatus      int             `json:"api_error_status"`
	// Spent leaves out earlier calls of a resumed session, which total_cost_usd includes.
	Spent     map[string]modelUsage `json:"model_usage_since_last_result"`
	TotalCost *float64              `json:"total_cost_usd"`
}

type tokenCount struct {
	Input      int64 `json:"input_tokens"`
	CacheWrite int64 `json:"cache_creation_input_tokens"`
	CacheRead  int64 `json:"cache_read_input_tokens"`
	Output     int64 `json:"output_tokens"`
}

type modelUsage struct {
	Input      int64   `json:"inputTokens"`
	CacheWrite int64   `json:"cacheCreationInputTokens"`
	CacheRead  int64   `json:"cacheReadInputTokens"`
	Output     int64   `json:"outputTokens"`
	USD        float64 `json:"costUSD"`
}

type block struct {
	Type    string          `json:"type"`
	ID      string          `json:"id"`
	CallID  string          `json:"tool_use_id"`
	Text    string          `json:"text"`
	Name    string          `json:"name"`
	Input   json.RawMessage `json:"input"`
	Content content         `json:"content"`
	IsError bool            `json:"is_error"`
}

// content is a list of blocks, which the stream abbreviates to a string when it is one text.
type content []block

func (c *content) UnmarshalJSON(data []byte) error {
	if data[0] == '"' {
		*c = content{{Type: "text"}}
		return json.Unmarshal(data, &(*c)[0].Text)
	}
	return json.Unmarshal(data, (*[]block)(c))
}

func (c content) text() string {
	var texts []string
	for _, b := range c {
		texts = append(texts, b.Text)
	}
	return strings.Join(texts, "\n")
}

// toolInput holds the arguments that say what a tool call is about.
type toolInput struct {
	Command string `json:"command"`
	File    string `json:"file_path"`
	Pattern string `json:"pattern"`
}

func inputOf(raw json.RawMessage) toolInput {
	var input toolInput
	_ = json.Unmarshal(raw, &input) // A model may send anything.
	return input
}
