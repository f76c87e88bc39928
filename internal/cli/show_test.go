package cli

import (
	"encoding/json"
	"strings"
	"testing"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"crewctl.dev/crewctl/api/v1alpha1"
	"crewctl.dev/crewctl/internal/journal"
	"crewctl.dev/crewctl/internal/layout"
)

func (w *world) writeLog(task string, attempt int32, content string) {
	w.write(layout.AttemptLog(w.home.Dir, "default", "demo", task, attempt), content)
}

func (w *world) event(object, message string) {
	w.must(journal.Files{StateDir: w.home.Dir}.Record(client.ObjectKey{Namespace: "default", Name: "demo"},
		journal.Event{Time: time.Now().UTC().Truncate(time.Second), Type: journal.Normal, Reason: "Started", Object: object, Message: message}))
}

// busyWorld has a team in the middle of its work, with escape sequences in all that users and agents wrote.
func busyWorld(t *testing.T) *world {
	w := servedWorld(t)
	w.apply(
		document("Team", "demo", `goal: "Add \e]0;an\a API", budget: {usd: 25, duration: 4h}`), document("Team", "old", ""),
		document("Worker", "worker-10", "team: demo"), document("Worker", "worker-2", "team: demo"),
		document("Task", "docs", `team: demo, subject: "Write \u202edocs\tnow"`),
	)
	status := running
	status.Message, status.Branch, status.Progress = "1 task \x1b[2Jruns", "crewctl/demo", "0/2"
	status.Tasks, status.Usage.Tokens = v1alpha1.TaskCounts{Total: 2, Running: 1, Pending: 1}, new(int64(900))
	status.Handoffs = []v1alpha1.StageHandoff{{Stage: v1alpha1.StagePlan, Text: "Decided\n- REST\x07"}}
	w.report("demo", status)
	w.report("old", complete)
	w.makeTask("demo", "demo-planner", "planner", tried(v1alpha1.TaskComplete, succeeded), "origin=pipeline")
	w.makeTask("demo", "demo-api", "api", tried(v1alpha1.TaskRunning, broken, underway))
	w.makeTask("old", "old-api", "api", tried(v1alpha1.TaskComplete))
	w.writeLog("demo-api", 1, "first \x1b[2Jtry\r\nno newline")
	w.writeLog("demo-api", 2, "second try\n")
	w.event("task/api", "on \x1b[2Jworker-1")
	w.event("team/demo", "exec")
	return w
}

func TestShow(t *testing.T) {
	w := busyWorld(t)
	for _, line := range []string{
		"get teams -o wide", "get all", "get tasks -t demo -o wide", "get tasks -A --show-labels --no-headers -l crewctl.dev/origin=plan",
		"get task api -t old -o name", "get team/demo task/docs team/old -o name", "get team demo -o jsonpath={.status.branch}",
		"get teams -n other", "get team nope --ignore-not-found",
		"status", "status old", "describe team demo", "describe task api -t demo", "describe worker/worker-2",
		"events", "events demo -o json", "logs", "logs demo api", "logs demo api --attempt 1 -o json", "logs demo worker-2", "logs demo docs",
	} {
		w.record(exitOK, strings.Fields(line)...)
	}
	for _, line := range []string{"get task api", "logs demo apo", "logs demo api --attempt 3", "logs demo --attempt 1"} {
		w.record(exitUsage, strings.Fields(line)...)
	}
	if strings.ContainsAny(w.transcript.String(), "\x1b\a\r\u202e") {
		t.Error("a control character reached the terminal")
	}
	w.checkTranscript()

	var team v1alpha1.Team
	w.must(json.Unmarshal([]byte(w.run(exitOK, "get", "team", "demo", "-o", "json")), &team))
	w.expect("kind, goal and managed fields", []any{team.Kind, team.Spec.Goal, len(team.ManagedFields)}, []any{"Team", "Add \x1b]0;an\a API", 0})
	var o overview
	w.must(json.Unmarshal([]byte(w.run(exitOK, "status", "-o", "json")), &o))
	w.expect("the status", []any{o.Status.Phase, namesOf(o.Tasks), namesOf(o.Workers)},
		[]any{v1alpha1.TeamRunning, []string{"demo-api", "docs", "demo-planner"}, []string{"worker-2", "worker-10"}})
}

func TestFollow(t *testing.T) {
	w := busyWorld(t)
	table, names := w.start("get", "team", "demo", "-w"), w.start("get", "teams", "-w", "-o", "jsonpath={.metadata.name}:{.status.phase},")
	task, team := w.start("logs", "demo", "api", "-f"), w.start("logs", "demo", "-f")
	events, status, script := w.start("events", "-f"), w.start("status", "-f"), w.start("status", "-f", "-o", "json")
	for j, words := range map[*job]string{
		table: "Running", names: "old:", task: "second try", team: "second try", events: "exec", status: "stage exec", script: "Running",
	} {
		j.await(words)
	}

	w.writeLog("demo-api", 2, "second try\ngoes on\n")
	w.reportTask("demo-api", tried(v1alpha1.TaskComplete, broken, succeeded))
	task.record(exitOK)
	team.await("goes on")
	w.writeLog("docs", 1, "writing\n")
	w.reportTask("docs", tried(v1alpha1.TaskComplete, succeeded))
	status.await("docs: complete")
	w.event("team/demo", "complete")
	w.report("demo", complete)
	for _, j := range []*job{team, events, status} {
		j.record(exitOK)
	}
	w.expect("lines of JSON", strings.Count(script.end(exitOK), "\n"), 2)
	for j, words := range map[*job]string{table: "Complete", names: "demo:Complete"} {
		j.await(words)
		j.interrupt()
	}
	table.record(exitPaused)
	names.record(exitPaused)
	w.checkTranscript()
}

func TestALongLineIsBrokenBetweenCharacters(t *testing.T) {
	t.Parallel()
	var lines []string
	writer := &lineWriter{emit: func(line string) error { lines = append(lines, line); return nil }}
	long := strings.Repeat("日", maxLogLine/2)
	if _, err := writer.Write([]byte(long)); err != nil || writer.flush() != nil {
		t.Fatal(err)
	}
	if len(lines) != 2 || lines[0]+lines[1] != long || !strings.HasPrefix(lines[1], "日") {
		t.Errorf("got %d lines", len(lines))
	}
}
