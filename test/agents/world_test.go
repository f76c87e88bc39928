//go:build agents && linux

package agents

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"crewctl.dev/crewctl/api/v1alpha1"
	"crewctl.dev/crewctl/test/harness"
	"crewctl.dev/crewctl/test/model"
)

func TestMain(m *testing.M) { os.Exit(harness.Main(m, nil)) }

// scripts says what the model does for each task, by its short name.
type scripts map[string]func(model.Request) model.Reply

// world is a user who has claude, and a model that follows scripts.
type world struct {
	*harness.World
	model *model.Server
}

func newWorld(t *testing.T, files map[string]string, byTask scripts) *world {
	server := model.Start(t, func(r model.Request) model.Reply {
		if script := byTask[taskOf(r)]; script != nil {
			return script(r)
		}
		t.Errorf("the model has no script for this prompt: %s", r.Prompt)
		return model.HTTPError(400, "no script")
	})
	// With a build cache of its own, each world would compile the standard library.
	cache, err := exec.Command("go", "env", "GOCACHE").Output()
	harness.Must(t, err)
	w := &world{harness.New(t, files), server}
	w.Env = slices.Concat(server.ClaudeEnv(t), w.Env, []string{"GOCACHE=" + strings.TrimSpace(string(cache)), "CGO_ENABLED=0"})
	return w
}

var taskHeading = regexp.MustCompile(`(?m)^# Your task: (\S+)$`)

func taskOf(r model.Request) string {
	if match := taskHeading.FindStringSubmatch(r.Prompt); match != nil {
		return match[1]
	}
	return ""
}

// requests returns the model calls of one task, of which there must be some.
func (w *world) requests(task string) []model.Request {
	w.T.Helper()
	requests := slices.DeleteFunc(w.model.Requests(), func(r model.Request) bool { return taskOf(r) != task })
	if len(requests) == 0 {
		w.T.Fatalf("task %s never called the model", task)
	}
	return requests
}

// team returns the world's only team.
func (w *world) team() *v1alpha1.Team {
	w.T.Helper()
	var list v1alpha1.TeamList
	harness.Must(w.T, w.Client().List(w.T.Context(), &list))
	harness.Equal(w.T, "the number of teams", len(list.Items), 1)
	return &list.Items[0]
}

func (w *world) claudeRuns() bool {
	for _, process := range w.Processes() {
		if name, _ := process.Name(); strings.HasPrefix(name, "claude") {
			return true
		}
	}
	return false
}

func answer(object string) model.Reply { return model.Answer(json.RawMessage(object)) }

func done() model.Reply { return answer(`{"summary": "Done."}`) }

func approve() model.Reply { return answer(`{"summary": "It is right.", "verdict": "approve"}`) }

// withoutSandbox gives the user a bwrap that fails.
func (w *world) withoutSandbox() {
	bin := w.T.TempDir()
	failing, err := exec.LookPath("false")
	harness.Must(w.T, err)
	harness.Must(w.T, os.Symlink(failing, filepath.Join(bin, "bwrap")))
	w.Env = append(w.Env, "PATH="+bin+":"+os.Getenv("PATH"))
}
