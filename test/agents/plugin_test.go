//go:build agents && linux

package agents

import (
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"crewctl.dev/crewctl/api/v1alpha1"
	"crewctl.dev/crewctl/test/harness"
	"crewctl.dev/crewctl/test/model"
)

const (
	// interactive is the task of the user's own Claude Code, which has none.
	interactive = ""
	pluginTools = "mcp__plugin_crewctl_teams__"
	userSession = "3f0c1c1e-52f1-4c43-9d0b-6f4a1d7e2b90"
)

// installPlugin installs the plugin from this clone, as the docs say to.
func (w *world) installPlugin() {
	clone, err := filepath.Abs(filepath.Join("..", ".."))
	harness.Must(w.T, err)
	w.Env = append(w.Env, "PATH="+filepath.Dir(harness.Binary())+":"+w.path())
	w.Exits(0, "claude", "plugin", "validate", "--strict", clone)
	w.Exits(0, "claude", "plugin", "validate", "--strict", filepath.Join(clone, "plugin"))
	w.Exits(0, "claude", "plugin", "marketplace", "add", clone)
	w.Exits(0, "claude", "plugin", "install", "crewctl@crewctl")
}

func (w *world) path() string { return strings.TrimSpace(w.Exits(0, "printenv", "PATH").Stdout) }

func TestThePluginRunsATeamToComplete(t *testing.T) {
	w := newWorld(t, nil, scripts{
		interactive: model.Steps(
			model.Tool(pluginTools+"start", map[string]any{"goal": "Add a greeting", "words": "1:executor", "checks": []string{"grep Hello greeting.txt"}}),
			model.Tool(pluginTools+"wait", map[string]any{"seconds": 600}),
			model.Text("The team is done.")),
		"explore":  model.Steps(done()),
		"planner":  model.Steps(answer(`{"summary": "One file.", "tasks": [{"name": "greet", "description": "Write greeting.txt."}]}`)),
		"analyst":  model.Steps(answer(`{"summary": "The goal is clear.", "acceptance": ["It greets."]}`)),
		"greet":    model.Steps(model.Write("greeting.txt", "Hello\n"), done()),
		"verifier": model.Steps(approve()),
	})
	w.installPlugin()

	// The user permits start. The skill itself permits the tools that only read.
	w.Exits(0, "claude", "-p", `/team 1:executor "Add a greeting"`, "--session-id", userSession, "--allowedTools", pluginTools+"start")

	requests, team := w.requests(interactive), w.team()
	harness.Contains(t, "the prompt", requests[0].Conversation,
		`on this request: 1:executor "Add a greeting"`, "crewctl api claim-task", "No other loop stands in for verify")
	harness.Contains(t, "the answer of wait", requests[2].ToolResult, "Complete (verified)", "greeting.txt", "git merge "+team.Status.Branch)
	harness.Equal(t, "the result", w.Git("show", team.Status.Commit+":greeting.txt"), "Hello")
	harness.Equal(t, "the scope", team.Labels[v1alpha1.LabelScope], userSession)
	if tools := w.requests("greet")[0].Tools; slices.ContainsFunc(tools, func(tool string) bool { return strings.HasPrefix(tool, pluginTools) }) {
		t.Errorf("the team's own agent is offered the plugin's tools: %q", tools)
	}
}

func TestThePluginCancelsItsSessionsTeam(t *testing.T) {
	w := newWorld(t, nil, scripts{
		interactive: func(r model.Request) model.Reply {
			if r.Turn%2 == 1 {
				return model.Text("Done.")
			} else if strings.Contains(r.Conversation, "Cancel a crewctl team.") {
				return model.Tool(pluginTools+"cancel", map[string]any{})
			}
			return model.Tool(pluginTools+"start", map[string]any{"goal": "Add a greeting"})
		},
		"explore": model.Steps(model.Hang()),
	})
	w.installPlugin()
	w.Begin("workers: 0, tasks: [{name: a, description: Belongs to another scope.}]")

	w.Exits(0, "claude", "-p", `/crewctl:team "Add a greeting"`, "--session-id", userSession, "--allowedTools", pluginTools+"start")
	w.Await("the team to call the model after Claude Code has gone", func() bool {
		return slices.ContainsFunc(w.model.Requests(), func(r model.Request) bool { return taskOf(r) == "explore" })
	})
	w.Exits(0, "claude", "-p", "/cancel", "--resume", userSession)

	requests := w.requests(interactive)
	harness.Contains(t, "the answer of cancel", requests[len(requests)-1].ToolResult, "add-a-greeting has stopped: Cancelled")
	for name, phase := range map[string]v1alpha1.TeamPhase{"add-a-greeting": v1alpha1.TeamCancelled, "demo": v1alpha1.TeamRunning} {
		harness.Equal(t, "the phase of "+name, w.AwaitTeam(name, "the team", func(*v1alpha1.TeamStatus) bool { return true }).Status.Phase, phase)
	}
	harness.Equal(t, "whether an agent still runs", w.claudeRuns(), false)
}
