package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	api "crewctl.dev/crewctl/api/v1alpha1"
	h "crewctl.dev/crewctl/test/harness"
)

// A full disk needs a mount, and root may write to a read-only folder. A file in a folder's place refuses everyone.
func TestStoreThatCannotBeWrittenSaysWhyAndLosesNothing(t *testing.T) {
	t.Parallel()
	w := h.New(t, nil)
	w.Script("a", `signal a; await go; work`)
	run := w.Start("sh", "-c", `exec "$0" run -f "$1" 2> "$CONTROL/said"`, h.Binary(), w.Manifest(`tasks: [{name: a}]`))
	w.AwaitSignal("a")
	tasks := filepath.Join(w.StateDir(), "store", "tasks", "default")
	h.Must(t, os.Rename(tasks, tasks+"-aside"))
	w.Write(tasks, "")
	w.Signal("go")
	w.Await("run to name the cause", func() bool { return strings.Contains(w.Read(w.Control+"/said"), "not a directory") })
	w.Await("status to name it", func() bool { return strings.Contains(w.OK("status").Stderr, "not a directory") })

	h.Must(t, os.Remove(tasks))
	h.Must(t, os.Rename(tasks+"-aside", tasks))
	h.Equal(t, "exit code", run.Result().Code, 0)
	h.Equal(t, "outcomes", h.Outcomes(w.Task("a", api.TaskComplete)), "Succeeded")
}
