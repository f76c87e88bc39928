package codex

import (
	"encoding/json"
	"slices"
)

// payload is the result or the parameters of a message. Each method fills some of the fields.
type payload struct {
	Config struct {
		Servers map[string]json.RawMessage `json:"mcp_servers"`
	}
	Model  string
	Thread struct{ ID, Path string }
	Turn   turn
	TurnID string

	Item       item
	TokenUsage struct{ Total struct{ TotalTokens int64 } }
	Error      turnError
	WillRetry  bool

	// A request for approval.
	Kind, ItemID, Command, Cwd, GrantRoot string
}

type turn struct {
	ID, Status string
	Error      turnError
}

type turnError struct {
	Message, AdditionalDetails string
	// CodexErrorInfo is the name of a kind of error, or an object with that name as its one key.
	CodexErrorInfo json.RawMessage
}

func (e turnError) kind() (kind string, status int) {
	if json.Unmarshal(e.CodexErrorInfo, &kind) == nil {
		return kind, 0
	}
	var kinds map[string]struct{ HTTPStatusCode int }
	_ = json.Unmarshal(e.CodexErrorInfo, &kinds) // One of another shape is of no known kind.
	for kind, details := range kinds {
		return kind, details.HTTPStatusCode
	}
	return "", 0
}

type item struct {
	ID, Type, Status, Text    string
	Command, AggregatedOutput string
	// Phase is that of an agent's message, and ClientID our id of a user's.
	Phase, ClientID string
	// A call of an MCP tool.
	Tool      string
	Arguments json.RawMessage
	Result    struct{ Content []struct{ Text string } }
	Error     struct{ Message string }
	Changes   []struct {
		Path string
		Kind struct {
			MovePath string `json:"move_path"`
		}
	}
}

// output is what a command or a tool gave.
func (i item) output() string {
	text := i.AggregatedOutput + i.Error.Message
	for _, block := range i.Result.Content {
		text += block.Text
	}
	return text
}

// paths are the files that an edit touches.
func (i item) paths() (paths []string) {
	for _, change := range i.Changes {
		paths = append(paths, change.Path, change.Kind.MovePath)
	}
	return slices.DeleteFunc(paths, func(path string) bool { return path == "" })
}
