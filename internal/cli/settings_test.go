package cli

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"crewctl.dev/crewctl/api/v1alpha1"
)

// onlyPrograms leaves in PATH the stand-in claude, and programs that print their line.
func (w *world) onlyPrograms(lines map[string]string) {
	for name, line := range lines {
		w.write(filepath.Join(w.root, "agents", name), "#!/bin/sh\n"+line+"\n")
	}
	w.env = append(w.env, "PATH="+filepath.Join(w.root, "agents"))
}

func (w *world) writeSettings() {
	w.write(filepath.Join(w.root, ".config", "claude-omc", "config.jsonc"),
		"{\"routing\": {\"tierModels\": {\"HIGH\": \"big\"}},\n\"team\": {\"ops\": {\"maxAgents\": 6, \"defaultAgentType\": \"claude\"}}}")
	w.write(".claude/omc.jsonc", "{\"team\": {\"roleRouting\": {\n\"reviewer\": {\"provider\": \"cursor\", \"model\": \"no\"},\n\"writer\": {\"model\": \"HIGH\"}}}}")
	w.env = append(w.env, `OMC_TEAM_ROLE_OVERRIDES={"critic": {"provider": "grok", "model": "g"}, "critc": {}}`)
}

func TestWorkersAndRalph(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	for line, want := range map[string]string{
		"ralph":                  `  {"maxIterations":10}`,
		"ralph 2":                `2  {"maxIterations":10}`,
		"2:Codex ralph":          `2 [{"count":2,"provider":"codex","role":"executor"}] {"maxIterations":10}`,
		"1:grok:tdd-guide,2":     `3 [{"count":1,"provider":"grok","role":"test-engineer"},{"count":2,"role":"executor"}] `,
		"1:antigravity,1:cursor": `2 [{"count":1,"provider":"antigravity","role":"executor"},{"count":1,"provider":"cursor","role":"executor"}] `,
	} {
		args := append(strings.Fields("run "+line), "Ask ralph", "--dry-run", "-o", "jsonpath={.spec.workers} {.spec.exec} {.spec.ralph}")
		w.expect(line, w.run(exitOK, args...), want)
	}
	for _, line := range []string{"run ralph", "run ralph 3", "run 2:executor:codex goal", "run 2:codex:critc goal", "run 2:gemni goal"} {
		w.record(exitUsage, strings.Fields(line)...)
	}
	w.checkTranscript()
}

func TestSettingsGoIntoTheManifest(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.writeSettings()
	w.record(exitOK, "init", "Goal")
	ofGoal := w.run(exitOK, "run", "Goal", "--dry-run")
	w.record(exitOK, "run", "Goal", "--dry-run")
	w.record(exitUsage, "run", "7", "Goal")

	w.write(".claude/omc.jsonc", "{\"team\": {\"roleRouting\": {\n\"plannr\": {}}}}")
	w.expect("the Team of the file", w.run(exitOK, "run", "-f", "team.yaml", "--dry-run"), ofGoal)
	w.record(exitUsage, "run", "Goal")
	w.expectNoState()
	w.checkTranscript()
}

func TestProvidersAreCheckedFirst(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.onlyPrograms(nil)
	w.record(exitUsage, "run", "2:grok", "Goal")
	for _, manifest := range []string{
		document("Team", "demo", "goal: x, roles: {verifier: {provider: cursor}}"),
		document("Team", "demo", "") + document("Task", "a", "team: demo, provider: grok"),
		document("Team", "demo", "goal: x, env: [{name: PATH, value: /nowhere}]"),
		document("Team", "demo", "goal: x, env: [{name: KEY, fromEnv: UNSET}]"),
	} {
		w.stdin = manifest
		w.record(exitUsage, "run", "-f", "-")
		w.run(exitOK, "run", "-f", "-", "--dry-run")
	}
	w.onlyPrograms(map[string]string{"cursor-agent": "echo 1.0"})
	w.record(exitUsage, "run", "2:cursor", "Goal")
	w.expectNoState()
	w.record(exitOK, "run", "-d", "2:cursor", "Goal", "--permissions", "full")
	w.checkTranscript()
}

func TestOnlyAStartNeedsProviders(t *testing.T) {
	w := servedWorld(t)
	w.onlyPrograms(nil)
	w.stdin = document("Team", "file", "goal: y, roles: {critic: {provider: grok}}")
	good := w.env
	for _, c := range [][]string{{"goal", "run", "-d", "Goal"}, {"file", "run", "-d", "-f", "-"}} {
		name, args := c[0], c[1:]
		bad := append(good[:len(good):len(good)], "PATH=/nowhere")
		w.env = bad
		w.run(exitUsage, args...)
		w.env = good
		w.expect("the first team", w.run(exitOK, args...), name+"\n")

		w.env = bad
		w.report(name, running)
		w.run(exitOK, args...)
		w.expect("the environment of a running team", w.server.Environment("default", name), good)
		w.report(name, suspended)
		w.run(exitUsage, args...)
		w.report(name, complete)
	}
	w.run(exitOK, "run", "-f", "-")
	w.stdin = document("Team", "file", "goal: y, run: again")
	w.run(exitUsage, "run", "-f", "-")
}

func TestRalphIterations(t *testing.T) {
	w := servedWorld(t)
	w.apply(document("Team", "demo", "goal: x, ralph: {maxIterations: 2}"))
	w.report("demo", v1alpha1.TeamStatus{Phase: v1alpha1.TeamFailed, Reason: "IterationsExhausted", Iteration: 2})
	w.record(exitOK, "status", "demo")
	w.record(exitOK, "retry", "demo")
	w.run(exitOK, "retry", "demo")
	w.expect("maxIterations", w.team("demo").Spec.Ralph.MaxIterations, int32(3))
	w.checkTranscript()
}

func TestDoctor(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.writeSettings()
	w.onlyPrograms(map[string]string{"psmux": "echo psmux 3.3", "grok": `echo "bad key $MINE" >&2; exit 1`})
	w.env = append(w.env, "SOURCE=hunter2-hunter2")
	doctor := func(code int, args ...string) (found diagnosis, routes map[string]string) {
		t.Helper()
		people, data := w.run(code, append([]string{"doctor"}, args...)...), w.run(code, append([]string{"doctor", "-o", "json"}, args...)...)
		w.must(json.Unmarshal([]byte(strings.ReplaceAll(data, w.root, "")), &found))
		w.expect("a secret is shown", strings.Contains(people+data, "hunter2"), false)
		routes = map[string]string{}
		for _, route := range found.Teams[0].Routes {
			routes[route.Slot+route.Role] = route.Provider.String() + " " + route.Model.String()
		}
		for _, p := range found.Teams[0].Providers {
			routes[string(p.Provider)] = strings.TrimSpace(string(p.Status) + " " + p.Version)
		}
		return found, routes
	}
	expectRows := func(got, want map[string]string) {
		t.Helper()
		for name, row := range want {
			w.expect(name, got[name], row)
		}
	}

	found, rows := doctor(exitOK)
	w.expect("tmux", found.Tools[1], toolHealth{"tmux", healthy, "psmux 3.3"})
	const user, project = "/.config/claude-omc/config.jsonc", "/repo/.claude/omc.jsonc"
	expectRows(rows, map[string]string{
		"claude": "ok 2.1.0", "grok": "warning", "cursor": "warning", "antigravity": "unused",
		"executor":      "claude (" + user + ":2) sonnet (default)",
		"writer":        "claude (" + user + ":2) big (" + project + ":3, " + user + ":1)",
		"code-reviewer": "cursor (" + project + ":2) no (" + project + ":2)",
		"critic":        "grok (OMC_TEAM_ROLE_OVERRIDES) g (OMC_TEAM_ROLE_OVERRIDES)",
	})

	w.write("team.yaml", document("Team", "demo", "env: [{name: MINE, fromEnv: SOURCE}],\n costMode: economy,\n exec: [{provider: grok}],\n roles: {tdd-guide: {model: m}}"))
	_, rows = doctor(exitFailed, "-f", "team.yaml")
	expectRows(rows, map[string]string{
		"grok": "broken", "cursor": "unused", "critic": "claude (default) sonnet (team.yaml:6)", "test-engineer": "claude (default) m (team.yaml:8)",
		"exec[0]: executorexecutor": "grok (team.yaml:7) inherit (default)",
	})

	w.must(os.RemoveAll(filepath.Join(w.dir, ".git")))
	found, _ = doctor(exitFailed)
	w.expect("the repository", found.Teams[0].Checks[0].Status, unusable)
	w.expectNoState()
}
