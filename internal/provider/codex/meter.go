package codex

import (
	"encoding/json"

	"crewctl.dev/crewctl/api/v1alpha1"
	"crewctl.dev/crewctl/internal/provider/driver"
)

// meter counts the tokens of one turn. Codex reports a model call only when its tools have run, as a total that
// includes earlier turns. Its session file has the call at once.
type meter struct {
	turn, path string
	tail       *driver.Tail
	// before is the conversation's total when the turn began.
	before, total int64
	recorded      int64
}

func (m *meter) count(turn string, total int64) {
	if m.total = total; m.turn == "" || turn != m.turn {
		m.before = total
	}
}

func (m *meter) record(line []byte) {
	var record struct {
		Type    string
		Payload struct {
			Turn  string `json:"turn_id"`
			Usage struct {
				Total int64 `json:"total_tokens"`
			} `json:"turn_token_usage"`
		}
	}
	if json.Unmarshal(line, &record) == nil && record.Type == "token_usage_record" && record.Payload.Turn == m.turn {
		m.recorded = record.Payload.Usage.Total
	}
}

func (m *meter) usage() v1alpha1.Usage {
	if m.turn != "" {
		m.tail.Read(m.path)
	}
	if tokens := max(m.total-m.before, m.recorded); tokens > 0 {
		return v1alpha1.Usage{Tokens: &tokens}
	}
	return v1alpha1.Usage{}
}
