package runner

import (
	"bytes"
	"encoding/json"
	"errors"
	"os"
	"slices"

	"crewctl.dev/crewctl/internal/lifecycle"
	"crewctl.dev/crewctl/internal/workspace"
)

// entry is how far an attempt has come: all that a later runner needs to save its work and report it.
type entry struct {
	ID  attemptID         `json:"id"`
	Git workspace.Attempt `json:"git"`
	// Start is the commit that the agent began on. It is set while the worktree holds work that is not saved.
	Start    string `json:"start,omitempty"`
	ReadOnly bool   `json:"readOnly,omitempty"`
	// Message is that of the commit which saves the work.
	Message string `json:"message,omitempty"`
	// Secrets tells a later runner whether it knows all the secrets that the agent had.
	Secrets []string `json:"secrets,omitempty"`
	// Report has no outcome until the attempt has ended.
	Report lifecycle.Report `json:"report"`
}

// journal is a worker's record of its latest attempt, a line for each step. The last whole line counts. It is not
// synced: after a power cut the worktree is saved all the same, and git knows what has landed.
type journal struct {
	path string
	file *os.File
}

func (j *journal) last() (last entry, found bool) {
	data, _ := os.ReadFile(j.path)
	for _, line := range slices.Backward(bytes.Split(data, []byte("\n"))) {
		if last = (entry{}); json.Unmarshal(line, &last) == nil {
			return last, true
		}
	}
	return entry{}, false
}

// begin forgets the earlier attempt.
func (j *journal) begin() (err error) {
	if j.file == nil {
		j.file, err = os.OpenFile(j.path, os.O_WRONLY|os.O_CREATE|os.O_TRUNC|os.O_APPEND, 0o600)
		return err
	}
	return j.file.Truncate(0)
}

func (j *journal) note(e any) error {
	line, err := json.Marshal(e)
	if err != nil {
		return err
	}
	if j.file == nil {
		if j.file, err = os.OpenFile(j.path, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600); err != nil {
			return err
		}
	}
	// The newline comes first, so that a torn line cannot spoil the next.
	_, err = j.file.Write(append([]byte("\n"), line...))
	return err
}

func (j *journal) close() (err error) {
	if j.file != nil {
		err, j.file = j.file.Close(), nil
	}
	return err
}

func (j *journal) remove() error { return errors.Join(j.close(), os.RemoveAll(j.path)) }
