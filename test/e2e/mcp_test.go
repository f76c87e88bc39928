package e2e

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"crewctl.dev/crewctl/api/v1alpha1"
	"crewctl.dev/crewctl/internal/mail"
	"crewctl.dev/crewctl/test/harness"
)

type arguments = map[string]any

// assistant is an interactive agent's connection to crewctl mcp.
type assistant struct {
	*mcp.ClientSession
	t testing.TB

	mu       sync.Mutex
	progress []string
}

func mcpServer(w *harness.World, env ...string) *exec.Cmd {
	server := exec.Command(harness.Binary(), "mcp")
	server.Dir, server.Env, server.Stderr = w.Repo, slices.Concat(w.Env, env), os.Stderr
	return server
}

func newAssistant(w *harness.World, env ...string) *assistant {
	a := &assistant{t: w.T}
	client := mcp.NewClient(&mcp.Implementation{Name: "test"}, &mcp.ClientOptions{
		ProgressNotificationHandler: func(_ context.Context, request *mcp.ProgressNotificationClientRequest) {
			a.mu.Lock()
			defer a.mu.Unlock()
			a.progress = append(a.progress, request.Params.Message)
		},
	})
	var err error
	a.ClientSession, err = client.Connect(context.Background(), &mcp.CommandTransport{Command: mcpServer(w, env...)}, nil)
	harness.Must(w.T, err)
	w.T.Cleanup(func() { _ = a.Close() })
	return a
}

func (a *assistant) call(tool string, given arguments, refused bool, parts []string) string {
	a.t.Helper()
	result, err := a.CallTool(a.t.Context(), &mcp.CallToolParams{Name: tool, Arguments: given})
	harness.Must(a.t, err)
	text := result.Content[0].(*mcp.TextContent).Text
	if result.IsError != refused || len(text) > 24<<10 {
		a.t.Fatalf("%s gave %d bytes, with isError %v: %.2000s", tool, len(text), result.IsError, text)
	}
	harness.Contains(a.t, "the answer of "+tool, text, parts...)
	return text
}

func (a *assistant) ok(tool string, given arguments, parts ...string) string {
	a.t.Helper()
	return a.call(tool, given, false, parts)
}

func (a *assistant) refused(tool string, given arguments, parts ...string) {
	a.t.Helper()
	a.call(tool, given, true, parts)
}

func (a *assistant) heard(part string) bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	return strings.Contains(strings.Join(a.progress, "\n"), part)
}

// withIdleClaude gives the user a claude that never answers, so that a goal can be started and stays live.
func withIdleClaude(w *harness.World) {
	bin := filepath.Join(w.Root, "bin")
	w.Write(filepath.Join(bin, "claude"), "#!/bin/sh\n[ \"$1\" = --version ] && exec echo 2.1.358\nexec cat > /dev/null\n")
	harness.Must(w.T, os.Chmod(filepath.Join(bin, "claude"), 0o700))
	w.Env = append(w.Env, "PATH="+bin+string(filepath.ListSeparator)+os.Getenv("PATH"))
}

func TestMCPSteersATeamToComplete(t *testing.T) {
	w := harness.New(t, nil)
	w.Script("a", "seq 50000; first && exit 1; work")
	w.Script("b", "exit 1")
	w.Script("c", "signal c; await go; work")
	w.Begin(`workers: 0, maxAttempts: 1, stage: exec, checks: [test -f a.txt],
		tasks: [{name: a, description: A.}, {name: b, description: B.}, {name: c, description: C., blockedBy: [a, b]}]`)
	a, demo := newAssistant(w), arguments{"team": "demo"}

	a.ok("wait", arguments{"seconds": 1}, "not done after 1s", "Running")
	a.ok("scale", arguments{"team": "demo", "workers": 2}, "scaled to 2 workers")
	a.ok("wait", demo, "Failed", "crewctl retry demo")
	a.ok("logs", arguments{"team": "demo", "of": "a"}, "earlier lines left out]", "49999\n50000")
	a.refused("retry", arguments{"team": "demo", "tasks": []string{"c"}}, "only a failed task can be retried")
	a.ok("skip", arguments{"team": "demo", "tasks": []string{"b"}}, "task b skipped")
	a.ok("retry", arguments{"team": "demo", "tasks": []string{"a"}}, "task a retried")
	w.AwaitSignal("c")
	a.ok("suspend", demo, "has stopped: Paused (Suspended)")
	a.ok("resume", arguments{"team": "demo", "budget": "3h"}, "resumed")
	w.Signal("go")
	a.ok("wait", demo, "Paused (StageReached)")
	a.ok("approve", demo, "approved up to complete")
	a.ok("wait", demo, "Complete (verified)", "git merge crewctl/demo")
	a.ok("status", nil, "Complete (verified)", "3h")
	harness.Equal(t, "the result", w.Files(w.Completes().Status.Commit), "README.md a.txt c.txt")
}

func TestMCPWaitEndsOnAQuestionAndNeverStopsTheTeam(t *testing.T) {
	w := harness.New(t, nil)
	w.Script("a", "signal a; await go; work")
	w.Begin("workers: 1, maxQuestions: 0, tasks: [{name: a, description: A.}]")
	w.AwaitSignal("a")
	a := newAssistant(w)

	ctx, cancel := context.WithCancel(t.Context())
	ended := make(chan error)
	go func() {
		_, err := a.CallTool(ctx, &mcp.CallToolParams{Name: "wait", Meta: mcp.Meta{"progressToken": "p"}, Arguments: arguments{"seconds": 3600}})
		ended <- err
	}()
	w.Await("progress", func() bool { return a.heard("demo: stage exec") })
	cancel()
	harness.Equal(t, "the cancelled wait", <-ended, context.Canceled)

	team := w.AwaitTeam("demo", "the team", func(*v1alpha1.TeamStatus) bool { return true })
	w.Create(mail.New(team, "worker-1", v1alpha1.Lead, "Tabs or spaces?", time.Now()))
	a.ok("wait", arguments{"seconds": 80}, "has a question", "Tabs or spaces?")
	a.ok("wait", arguments{"seconds": 1, "ignore_questions": true}, "not done after 1s")
	a.refused("send", arguments{"team": "demo", "text": "Tabs."}, "either worker or all")
	a.refused("send", arguments{"team": "demo", "worker": "worker-1", "text": strings.Repeat("x", 70_000)}, "64 KiB")
	a.ok("send", arguments{"team": "demo", "worker": "worker-1", "text": "--all"}, "worker-1")
	a.ok("wait", arguments{"seconds": 1}, "not done after 1s")
	a.ok("send", arguments{"team": "demo", "all": true, "text": "-"})
	var messages v1alpha1.MessageList
	harness.Must(t, w.Client().List(t.Context(), &messages))
	var sent []string
	for _, message := range messages.Items {
		sent = append(sent, message.Spec.To+": "+message.Spec.Body)
	}
	harness.Equal(t, "the messages", strings.Join(slices.Sorted(slices.Values(sent)), ", "), "all: -, lead: Tabs or spaces?, worker-1: --all")

	harness.Must(t, a.Close())
	w.Signal("go")
	w.Completes()
	harness.Equal(t, "the launches of a", len(w.Calls("a")), 1)
}

func TestMCPStartsTeamsInTheCallersScope(t *testing.T) {
	w := harness.New(t, nil)
	withIdleClaude(w)
	agent := newAssistant(w, "CREWCTL_OWNER=somewhere", "CREWCTL_ROLE=executor")
	agent.refused("start", arguments{"goal": "Work"}, "agents cannot start or steer teams")

	mine := newAssistant(w, "CLAUDE_CODE_SESSION_ID=mine")
	mine.refused("start", arguments{"goal": "Work", "words": "--permissions=full"}, "expected [ralph]")
	mine.refused("start", arguments{"goal": "Work", "words": "2:executer"}, `did you mean "executor"`)
	mine.refused("start", arguments{"goal": strings.Repeat("x", 70_000)}, "goal")
	mine.refused("start", arguments{"goal": "Work", "permissions": "full"}, "permissions")
	mine.refused("start", arguments{"goal": []string{strings.Repeat("x", 500_000)}}, "goal")
	mine.refused("start", nil, "goal")
	mine.refused("skip", arguments{"team": "demo", "tasks": []string{}}, "tasks")
	mine.refused("wait", arguments{"seconds": 3601}, "from 1 to 3600")
	mine.refused("wait", nil, "there are no teams")
	if _, err := os.Stat(w.StateDir()); err == nil {
		t.Fatal("a refusal made a state directory")
	}

	start := arguments{"goal": "--dry-run", "words": "ralph 2:executor", "checks": []string{"true a,b", "--help"}, "budget": "7", "stage": "plan"}
	name := strings.Fields(mine.ok("start", start, "created"))[0]
	team := w.AwaitTeam(name, "the team", func(*v1alpha1.TeamStatus) bool { return true })
	spec := team.Spec
	harness.Equal(t, "the team", fmt.Sprintf("%s %v %d %s %q %v %s %s", spec.Goal, spec.Ralph != nil, *spec.Workers, spec.Exec[0].Role,
		spec.Checks, *spec.Budget.USD, spec.Stage, team.Labels[v1alpha1.LabelScope]), `--dry-run true 2 executor ["true a,b" "--help"] 7 plan mine`)

	other := newAssistant(w, "CLAUDE_CODE_SESSION_ID=mine", "CREWCTL_SESSION_ID=other")
	other.refused("cancel", nil, "this scope has no live team")
	other.refused("cancel", arguments{"team": "--all"}, "--all")
	mine.ok("cancel", arguments{"force": true}, name+" has stopped: Cancelled")
}

func TestMCPOutlivesBadLinesAndEndsWithItsInput(t *testing.T) {
	w := harness.New(t, nil)
	w.Begin("workers: 0, tasks: [{name: a, description: A.}]")
	server := mcpServer(w)
	in, err := server.StdinPipe()
	harness.Must(t, err)
	out, err := server.StdoutPipe()
	harness.Must(t, err)
	harness.Must(t, server.Start())
	defer time.AfterFunc(harness.Patience, func() { _ = server.Process.Kill() }).Stop()
	answers := bufio.NewReader(out)
	ask := func(line string, parts ...string) {
		t.Helper()
		_, err := io.WriteString(in, line+"\n")
		harness.Must(t, err)
		answer, err := answers.ReadString('\n')
		harness.Must(t, err)
		harness.Contains(t, "the answer", answer, parts...)
	}
	cancel := func(padding int) string {
		return `{"method":"tools/call","params":{"name":"cancel",` + strings.Repeat(" ", padding) + `"arguments":{}},"jsonrpc":"2.0","id":7}`
	}

	ask(`{"jsonrpc":"2.0","id":1,"method":"initialize","params":{"protocolVersion":"2025-06-18","capabilities":{},"clientInfo":{"name":"test","version":"1"}}}`, "crewctl")
	ask(`{"jsonrpc":"2.0","method":"notifications/initialized"}`+"\n\nhello", "-32700", "not JSON", `"id":null`)
	ask(cancel(0)[:40], "-32700")
	ask(cancel(0)+cancel(0), "-32700")
	ask("["+cancel(0)+"]", "-32600")
	ask(`{"id":2,"method":"tools/list"}`, "-32600", `"id":2`)
	ask(cancel(2<<20), "limit of 1 MiB", `"id":7`)
	ask(cancel(20<<20), "limit of 1 MiB")
	ask(`{"jsonrpc":"2.0","id":3,"method":"tools/call"}`, `"error"`, `"id":3`)
	ask(`{"jsonrpc":"2.0","id":4,"method":"tools/call","params":{"name":"cancel","arguments":"demo"}}`, `"isError":true`)
	ask(`{"jsonrpc":"2.0","id":5,"method":"tools/call","params":{"name":"wait","arguments":{"seconds":3600},"_meta":{"progressToken":1}}}`, "notifications/progress")

	harness.Must(t, in.Close())
	_, err = io.Copy(io.Discard, answers)
	harness.Must(t, err)
	harness.Must(t, server.Wait())
	harness.Equal(t, "the edits of the team", w.AwaitTeam("demo", "the team", func(*v1alpha1.TeamStatus) bool { return true }).Generation, 1)
}
