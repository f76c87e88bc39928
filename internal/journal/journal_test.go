package journal_test

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"testing"

	"k8s.io/apimachinery/pkg/types"

	"crewctl.dev/crewctl/api/v1alpha1"
	"crewctl.dev/crewctl/internal/journal"
	"crewctl.dev/crewctl/internal/layout"
)

func team() types.NamespacedName { return types.NamespacedName{Namespace: "default", Name: "demo"} }

func succeed(t *testing.T, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}

func expect(t *testing.T, path, want string) {
	t.Helper()
	if got, err := os.ReadFile(path); err != nil || string(got) != want {
		t.Errorf("%s holds %q (error %v), want %q", path, got, err, want)
	}
}

func TestNotesAreAppendedOnce(t *testing.T) {
	files := journal.Files{StateDir: t.TempDir()}
	path, notes := filepath.Join(files.StateDir, "notepads", "problems.md"), journal.Notes{Problems: []string{"- slow"}}
	succeed(t, files.AppendNotes(journal.Notes{}), os.Mkdir(filepath.Dir(path), 0o700), os.WriteFile(path, []byte("a person's line"), 0o600),
		files.AppendNotes(notes), files.AppendNotes(notes))
	expect(t, path, "a person's line\n- slow\n")
}

func TestHandoffsAccumulateAndOutliveTheirTeam(t *testing.T) {
	files := journal.Files{StateDir: t.TempDir()}
	handoffs := []v1alpha1.StageHandoff{{Stage: "exec", Text: "one"}, {Stage: "fix", Text: "two"}, {Stage: "exec", Text: "three"}}
	succeed(t, files.WriteHandoffs(team(), handoffs[:1]), files.WriteHandoffs(team(), handoffs), files.Forget(team()))
	expect(t, filepath.Join(files.StateDir, "handoffs", "demo", "exec.md"), "one\n\nthree\n")
}

func TestALineIsReadOnlyOnceItIsWhole(t *testing.T) {
	files := journal.Files{StateDir: t.TempDir()}
	succeed(t, files.Record(team(), journal.Event{Reason: "First"}))
	path := layout.Events(files.StateDir, "default", "demo")
	first, err := os.ReadFile(path)
	succeed(t, err, os.WriteFile(path, append(first, `{"reason":"Sec`...), 0o600))
	early, offset, err := journal.ReadEvents(files.StateDir, "default", "demo", 0)
	succeed(t, err, os.WriteFile(path, append(first, `{"reason":"Second"}`+"\n"...), 0o600))
	late, _, err := journal.ReadEvents(files.StateDir, "default", "demo", offset)
	if err != nil || len(early) != 1 || len(late) != 1 || late[0].Reason != "Second" {
		t.Errorf("read %v and then %v (error %v)", early, late, err)
	}
}

func TestARemovedStateDirectoryStaysRemoved(t *testing.T) {
	if err := (journal.Files{StateDir: filepath.Join(t.TempDir(), "gone")}).Record(team(), journal.Event{}); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("Record = %v", err)
	}
}
