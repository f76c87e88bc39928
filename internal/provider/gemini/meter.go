package gemini

import (
	"encoding/json"
	"io/fs"
	"os"

	"crewctl.dev/crewctl/api/v1alpha1"
	"crewctl.dev/crewctl/internal/provider/driver"
)

// meter counts the tokens of one prompt. The stream leaves out those spent on thinking, and the session file has them.
type meter struct {
	home     home
	streamed int64

	path string
	tail *driver.Tail
	// seen holds the replies that have been counted, since the file repeats them. Those of earlier calls are in before.
	seen             map[string]bool
	before, recorded int64
}

func newMeter(h home) *meter {
	m := &meter{home: h, seen: map[string]bool{}}
	m.tail = driver.NewTail(m.record)
	return m
}

// begin finds a session's file, and passes over what it holds.
func (m *meter) begin(session string) {
	files, _ := fs.Glob(os.DirFS(m.home.path("tmp")), "*/chats/session-*-"+session[:min(8, len(session))]+".jsonl")
	if len(files) > 0 {
		m.path = m.home.path("tmp", files[0])
		m.tail.Read(m.path)
		m.before = m.recorded
	}
}

func (m *meter) record(line []byte) {
	var reply struct {
		ID     string
		Tokens struct{ Total int64 }
	}
	if json.Unmarshal(line, &reply) == nil && reply.Tokens.Total > 0 && !m.seen[reply.ID] {
		m.seen[reply.ID] = true
		m.recorded += reply.Tokens.Total
	}
}

func (m *meter) usage() v1alpha1.Usage {
	m.tail.Read(m.path)
	if tokens := max(m.streamed, m.recorded-m.before); tokens > 0 {
		return v1alpha1.Usage{Tokens: &tokens}
	}
	return v1alpha1.Usage{}
}
