package journal

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"k8s.io/apimachinery/pkg/types"

	"crewctl.dev/crewctl/api/v1alpha1"
	"crewctl.dev/crewctl/internal/filestore/disk"
	"crewctl.dev/crewctl/internal/layout"
)

// WriteHandoffs writes one file for each stage that has left a handoff, with every pass through that stage.
func (f Files) WriteHandoffs(team types.NamespacedName, handoffs []v1alpha1.StageHandoff) error {
	byStage := map[v1alpha1.Stage][]string{}
	for _, handoff := range handoffs {
		byStage[handoff.Stage] = append(byStage[handoff.Stage], handoff.Text+"\n")
	}
	dir := layout.Handoffs(f.StateDir, team.Namespace, team.Name)
	if err := f.makeFolder(dir); err != nil || len(handoffs) == 0 {
		return err
	}
	for _, stage := range []v1alpha1.Stage{v1alpha1.StagePlan, v1alpha1.StagePRD, v1alpha1.StageExec, v1alpha1.StageVerify, v1alpha1.StageFix} {
		path, content := filepath.Join(dir, string(stage)+".md"), []byte(strings.Join(byStage[stage], "\n"))
		present, _ := os.ReadFile(path) // One that cannot be read is written again.
		var err error
		switch {
		case bytes.Equal(present, content):
			continue
		case len(content) == 0:
			err = os.Remove(path) // It is an earlier run's.
		default:
			err = disk.ReplaceFile(path, content)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// Notes is what a run that has ended adds to the notepads. Each entry names its run, so that equal text is the same
// entry.
type Notes struct {
	// Problems are lines on what broke or slowed the run.
	Problems []string
	// Issues are blockers and incidents. One may have several lines.
	Issues []string
}

// AppendNotes adds the entries that the notepads do not have yet, so it is safe to repeat.
func (f Files) AppendNotes(notes Notes) error {
	return errors.Join(f.appendMissing("problems.md", notes.Problems), f.appendMissing("issues.md", notes.Issues))
}

func (f Files) appendMissing(notepad string, entries []string) error {
	if len(entries) == 0 {
		return nil
	}
	path := layout.Notepad(f.StateDir, notepad)
	present, err := os.ReadFile(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	var added []byte
	for _, entry := range entries {
		if !bytes.Contains(present, []byte(entry)) {
			added = fmt.Appendln(added, entry)
		}
	}
	if len(added) > 0 && len(present) > 0 && !bytes.HasSuffix(present, []byte("\n")) {
		added = append([]byte("\n"), added...)
	}
	return f.appendTo(path, added)
}
