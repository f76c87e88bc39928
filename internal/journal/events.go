// Package journal keeps what people read after a run: events, handoffs and notes.
package journal

import (
	"bufio"
	"encoding/json"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"crewctl.dev/crewctl/internal/layout"
)

// Event is one change in a team.
type Event struct {
	Time time.Time `json:"time"`
	// Type is Normal or Warning.
	Type   string `json:"type"`
	Reason string `json:"reason"`
	// Object is the kind and short name of what changed, such as task/api.
	Object  string `json:"object"`
	Message string `json:"message"`
}

// The types of event.
const (
	Normal  = "Normal"
	Warning = "Warning"
)

// Files keeps the journal in a state directory.
type Files struct{ StateDir string }

// Record appends an event to a team's log.
func (f Files) Record(team types.NamespacedName, event Event) error {
	line, err := json.Marshal(event)
	if err != nil {
		return err
	}
	return f.appendTo(layout.Events(f.StateDir, team.Namespace, team.Name), append(line, '\n'))
}

// Forget removes the events and logs of a team that was deleted. Its handoffs and notes stay.
func (f Files) Forget(team types.NamespacedName) error {
	return os.RemoveAll(layout.Logs(f.StateDir, team.Namespace, team.Name))
}

// ReadEvents returns the events of a team from a byte offset on, and the offset to go on from. A team that has no
// events yet is no error.
func ReadEvents(stateDir, namespace, team string, offset int64) ([]Event, int64, error) {
	file, err := os.Open(layout.Events(stateDir, namespace, team))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, offset, nil
	} else if err != nil {
		return nil, offset, err
	}
	defer func() { _ = file.Close() }()
	if _, err := file.Seek(offset, io.SeekStart); err != nil {
		return nil, offset, err
	}
	var events []Event
	for reader := bufio.NewReader(file); ; {
		line, err := reader.ReadBytes('\n')
		if errors.Is(err, io.EOF) {
			return events, offset, nil
		} else if err != nil {
			return events, offset, err
		}
		offset += int64(len(line))
		// A full disk can tear a line. The events around it are still good.
		var event Event
		if json.Unmarshal(line, &event) == nil {
			events = append(events, event)
		}
	}
}

func (f Files) appendTo(path string, data []byte) error {
	const mode = os.O_WRONLY | os.O_CREATE | os.O_APPEND
	file, err := os.OpenFile(path, mode, 0o600)
	if errors.Is(err, fs.ErrNotExist) {
		if err = f.makeFolder(filepath.Dir(path)); err == nil {
			file, err = os.OpenFile(path, mode, 0o600)
		}
	}
	if err != nil {
		return err
	}
	_, err = file.Write(data)
	return errors.Join(err, file.Close())
}

// makeFolder never brings back a state directory that was removed.
func (f Files) makeFolder(dir string) error {
	if _, err := os.Stat(f.StateDir); err != nil {
		return err
	}
	return os.MkdirAll(dir, 0o700)
}
