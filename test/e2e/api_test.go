//go:build unix

package e2e

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"

	api "crewctl.dev/crewctl/api/v1alpha1"
	"crewctl.dev/crewctl/internal/teamapi/wire"
	h "crewctl.dev/crewctl/test/harness"
)

// outsider takes part in the team demo through `crewctl api`.
type outsider struct{ *h.World }

// apiReply has the fields of every operation's reply that tests read.
type apiReply struct {
	OK    bool
	Error wire.Error
	Data  struct {
		Task             wire.Task
		Tasks            []wire.Task
		Messages         []wire.Message
		Claim            *wire.Claim
		ClaimToken       string
		Worktree, Prompt string
		Updated, Stopped bool
		RequestID        string `json:"request_id"`
		Shutdown         struct {
			ID string `json:"request_id"`
		} `json:"shutdown_request"`
		Ack     struct{ Status string }
		Summary struct{ Tasks map[string]int }
	}
}

// externalTeam starts a team that has no workers but these external ones.
func externalTeam(t *testing.T, spec string, workers ...string) outsider {
	o := outsider{h.New(t, nil)}
	o.OK("apply", "-f", o.Manifest("workers: 0, "+spec))
	for _, worker := range workers {
		o.does("register-worker", "worker", worker)
	}
	return o
}

// start takes the input as names and values in turn.
func (o outsider) start(operation string, pairs ...any) *h.Running {
	input := map[string]any{"team_name": h.TeamName}
	for i := 0; i < len(pairs); i += 2 {
		input[pairs[i].(string)] = pairs[i+1]
	}
	encoded, err := json.Marshal(input)
	h.Must(o.T, err)
	return o.Start(h.Binary(), "api", operation, "--input", string(encoded), "--json")
}

func (o outsider) read(result h.Result) (reply apiReply) {
	o.T.Helper()
	if err := json.Unmarshal([]byte(result.Stdout), &reply); err != nil || reply.OK != (result.Code == 0) {
		o.T.Fatalf("exit code %d, and %v: %s", result.Code, err, result.Output())
	}
	return reply
}

func (o outsider) does(operation string, pairs ...any) apiReply {
	o.T.Helper()
	return o.isRefused("", operation, pairs...)
}

func (o outsider) isRefused(code wire.Code, operation string, pairs ...any) apiReply {
	o.T.Helper()
	reply := o.read(o.start(operation, pairs...).Result())
	h.Equal(o.T, fmt.Sprintf("the code of %s (%s)", operation, reply.Error.Message), reply.Error.Code, code)
	return reply
}

// claims claims a task, writes each file with its own name in it, and returns the token.
func (o outsider) claims(task, worker string, files ...string) string {
	o.T.Helper()
	claim := o.does("claim-task", "task_id", task, "worker", worker).Data
	for _, file := range files {
		o.Write(filepath.Join(claim.Worktree, file), file)
	}
	return claim.ClaimToken
}

func completion(task, token string, more ...any) []any {
	return append([]any{"task_id", task, "claim_token", token, "from", "in_progress", "to", "completed"}, more...)
}

func TestExternalWorkerCompletesATeam(t *testing.T) {
	t.Parallel()
	o := externalTeam(t, `checks: [test -f a.txt], tasks: [{name: a, description: Write the first file., checks: [test -f ok.txt], files: ["*.txt"]},
		{name: b, description: x, blockedBy: [a]}, {name: c, description: x, owner: bob, files: [a.txt]}]`, "ada", "bob")
	blocked := o.isRefused(wire.BlockedDependency, "claim-task", "task_id", "b", "worker", "ada")
	h.Equal(t, "blockers", fmt.Sprint(blocked.Error.Dependencies), "[a]")
	o.isRefused(wire.ClaimConflict, "claim-task", "task_id", "c", "worker", "ada")
	o.isRefused(wire.WorkerNotFound, "claim-task", "task_id", "a", "worker", "eve")
	o.isRefused(wire.WorkerNotExternal, "claim-task", "task_id", "a", "worker", "lead")
	o.isRefused(wire.TaskNotFound, "claim-task", "task_id", "prepare", "worker", "ada")
	version := o.does("read-task", "task_id", "a").Data.Task.Version
	o.does("update-task", "task_id", "a", "subject", "The first")
	o.isRefused(wire.ClaimConflict, "claim-task", "task_id", "a", "worker", "ada", "expected_version", version)

	claim := o.does("claim-task", "task_id", "a", "worker", "ada", "expected_version", version+1).Data
	h.Contains(t, "the prompt", claim.Prompt, "The first", "Write the first file.")
	h.Contains(t, "the overlap", o.isRefused(wire.ClaimConflict, "claim-task", "task_id", "c", "worker", "bob").Error.Message, "overlap")
	o.isRefused(wire.ClaimConflict, "update-task", "task_id", "a", "subject", "Another")
	h.Contains(t, "status", o.OK("status").Stdout, "ada (external)")
	o.Write(filepath.Join(claim.Worktree, "a.txt"), "a")
	h.Equal(t, "outcome", o.isRefused(wire.AttemptFailed, "transition-task-status", completion("a", claim.ClaimToken)...).Error.Outcome, api.OutcomeChecksFailed)

	done := o.does("transition-task-status", completion("a", o.claims("a", "ada", "ok.txt"), "result", "Wrote it.")...).Data.Task
	h.Equal(t, "the result", fmt.Sprint(done.Status, " ", done.Result), "completed Wrote it.")
	h.Equal(t, "what has landed", o.Files("crewctl/demo"), "README.md a.txt ok.txt")
	o.isRefused(wire.AlreadyTerminal, "claim-task", "task_id", "a", "worker", "ada")
	h.Equal(t, "outcome", o.isRefused(wire.AttemptFailed, "transition-task-status", completion("b", o.claims("b", "ada"))...).Error.Outcome, api.OutcomeNoChange)
	o.does("transition-task-status", completion("b", o.claims("b", "ada"), "unchanged", "It was right.")...)
	o.does("transition-task-status", completion("c", o.claims("c", "bob", "c.txt"))...)
	o.Completes()
	h.Equal(t, "calls", o.Called(), "verifier")

	added := o.does("create-task", "subject", "One more", "description", "Write it.", "blocked_by", []string{"a"}).Data.Task
	o.does("transition-task-status", completion(added.ID, o.claims(added.ID, "ada", "more.txt"))...)
	h.Equal(t, "what was verified", o.Files(o.Completes().Status.Commit), "README.md a.txt c.txt more.txt ok.txt")
	h.Equal(t, "completed tasks", o.does("get-summary").Data.Summary.Tasks["completed"], 4)
	h.Equal(t, "worktrees", o.Worktrees(), 0)
}

func TestOneOfManyClaimsWins(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ claims, tasks, workers int }{"one task": {50, 1, 50}, "one worker": {10, 10, 1}} {
		t.Run(name, func(t *testing.T) {
			o := externalTeam(t, `tasks: [{name: t0, description: x}]`, "w0")
			for i := 1; i < c.tasks; i++ {
				o.Create(o.Object("Task", fmt.Sprint("t", i), "team: demo, description: x"))
			}
			for i := 1; i < c.workers; i++ {
				o.Create(o.Object("Worker", fmt.Sprint("w", i), "team: demo, external: true"))
			}
			o.AwaitTeam(h.TeamName, "exec", func(s *api.TeamStatus) bool { return s.Stage == api.StageExec && s.Dispatching })
			// Each claim waits for its input, so that all start together.
			var claims []*h.Running
			gate := filepath.Join(o.Control, "signal.claim")
			for i := range c.claims {
				input := fmt.Sprintf(`{"team_name":"demo","task_id":"t%d","worker":"w%d"}`, i%c.tasks, i%c.workers)
				claims = append(claims, o.Start("sh", "-c", `(until [ -e "$1" ]; do sleep 0.05; done; echo "$2") | "$0" api claim-task --json --input -`, h.Binary(), gate, input))
			}
			o.Await("every claim to wait for its input", func() (all bool) {
				waiting := 0
				for _, p := range o.Processes() {
					if argv, _ := p.CmdlineSlice(); len(argv) > 1 && argv[1] == "api" {
						waiting++
					}
				}
				return waiting == c.claims
			})
			o.Signal("claim")
			codes, launches := map[wire.Code]int{}, 0
			for _, claim := range claims {
				codes[o.read(claim.Result()).Error.Code]++
			}
			for _, task := range o.Tasks() {
				if task.IsWork() {
					launches += int(task.Status.Launches)
				}
			}
			h.Equal(t, "the replies", fmt.Sprint(codes), fmt.Sprint(map[wire.Code]int{"": 1, wire.ClaimConflict: c.claims - 1}))
			h.Equal(t, "attempts", launches, 1)
		})
	}
}

// This test runs alone, so that other tests' load does not make a heartbeat late.
func TestWorkOutlivesItsClaim(t *testing.T) {
	o := externalTeam(t, `tasks: [{name: a, description: x}], timeouts: {lease: 5s}`, "ada", "bob")
	first := o.claims("a", "ada", "one.txt")
	// Heartbeats hold the claim for longer than its lease.
	for end := o.does("read-task", "task_id", "a").Data.Task.Claim.LeasedUntil.Add(time.Second); time.Now().Before(end); {
		h.Equal(t, "the holder", o.does("update-worker-heartbeat", "worker", "ada", "pid", 1, "turn_count", 1, "alive", true).Data.Claim.Owner, "ada")
	}
	h.Equal(t, "outcomes", h.Outcomes(o.Task("a", api.TaskPending)), "LeaseExpired")
	h.Equal(t, "the work is saved", o.Saved("one.txt", "one.txt"), true)
	o.isRefused(wire.LeaseExpired, "update-worker-heartbeat", "worker", "ada")
	o.isRefused(wire.LeaseExpired, "transition-task-status", completion("a", first)...)

	o.Edit(`timeouts: {lease: 15m}`)
	second := o.claims("a", "bob", "two.txt")
	o.isRefused(wire.LeaseExpired, "release-task-claim", "task_id", "a", "worker", "ada", "claim_token", first)
	o.isRefused(wire.ClaimConflict, "release-task-claim", "task_id", "a", "worker", "ada", "claim_token", second)
	o.isRefused(wire.ClaimConflict, "transition-task-status", completion("a", "made-up")...)
	h.Equal(t, "status", o.does("release-task-claim", "task_id", "a", "worker", "bob", "claim_token", second).Data.Task.Status, wire.Pending)
	h.Equal(t, "the work is saved", o.Saved("two.txt", "two.txt"), true)

	// What a worker writes after its claim has ended counts if it claims the task again.
	again := o.does("claim-task", "task_id", "a", "worker", "bob").Data
	o.does("release-task-claim", "task_id", "a", "worker", "bob", "claim_token", again.ClaimToken)
	o.Write(again.Worktree+"/late.txt", "late")
	o.does("release-task-claim", "task_id", "a", "worker", "bob", "claim_token", o.claims("a", "bob"))

	third := o.claims("a", "ada", "three.txt")
	o.isRefused(wire.ClaimConflict, "transition-task-status", completion("a", second)...)
	failed := o.does("transition-task-status", "task_id", "a", "claim_token", third, "from", "in_progress", "to", "failed", "error", "Too hard.")
	h.Contains(t, "the error", failed.Data.Task.Error, "Too hard.")
	o.does("transition-task-status", completion("a", o.claims("a", "bob"))...)
	h.Equal(t, "what was verified", o.Files(o.Completes().Status.Commit), "README.md late.txt one.txt three.txt two.txt")
}

func TestClaimDuringSetup(t *testing.T) {
	t.Parallel()
	o := externalTeam(t, `tasks: [{name: a, description: x}], timeouts: {lease: 15s},
		setup: ['until [ -e "$CONTROL/signal.go" ]; do sleep 0.05; done']`, "ada")
	claim := o.start("claim-task", "task_id", "a", "worker", "ada")
	first := o.Task("a", api.TaskRunning).Status.LastAttempt().Lease.ExpiresAt
	o.AwaitTask("a", "to be renewed", func(task *api.Task) bool { return task.Status.LastAttempt().Lease.ExpiresAt.After(first.Time) })
	// Nobody gets the token of a claim that is interrupted, so it is given back.
	h.Must(t, claim.Process.Signal(os.Interrupt))
	h.Equal(t, "the code", o.read(claim.Result()).Error.Code, wire.OperationFailed)
	o.Signal("go")
	h.Equal(t, "outcomes", h.Outcomes(o.Task("a", api.TaskPending)), "Interrupted")
}

func TestClaimSurvivesCrashes(t *testing.T) {
	t.Parallel()
	for _, victims := range []string{"runner", "serve", "serve runner"} {
		t.Run(victims, func(t *testing.T) {
			t.Parallel()
			o := externalTeam(t, `tasks: [{name: a, description: x}]`, "ada")
			claim := o.does("claim-task", "task_id", "a", "worker", "ada").Data
			o.Write(filepath.Join(claim.Worktree, "before.txt"), "x")
			killAll(o.World, strings.Fields(victims)...)
			h.Equal(t, "the worktree", o.does("update-worker-heartbeat", "worker", "ada").Data.Claim.Worktree, claim.Worktree)
			o.Await("a runner", func() bool { return processOf(o.World, "runner") != 0 })
			o.Write(filepath.Join(claim.Worktree, "after.txt"), "x")
			o.does("transition-task-status", completion("a", claim.ClaimToken)...)
			h.Equal(t, "what was verified", o.Files(o.Completes().Status.Commit), "README.md after.txt before.txt")
			h.Equal(t, "outcomes", h.Outcomes(o.Task("a", api.TaskComplete)), "Succeeded")
		})
	}
}

func TestShutdownOfAnExternalWorker(t *testing.T) {
	t.Parallel()
	o := externalTeam(t, `tasks: [{name: a, description: x}], timeouts: {shutdown: 10m}`, "ada")
	o.claims("a", "ada", "half.txt")
	o.isRefused(wire.UnknownShutdown, "write-shutdown-ack", "worker", "ada", "request_id", "made-up")
	id := o.does("write-shutdown-request", "worker", "ada", "requested_by", "leader-fixed").Data.RequestID
	h.Equal(t, "the id of a second request", o.does("write-shutdown-request", "worker", "ada").Data.RequestID, id)
	h.Equal(t, "the id in a heartbeat", o.does("update-worker-heartbeat", "worker", "ada").Data.Shutdown.ID, id)
	o.isRefused(wire.UnknownShutdown, "write-shutdown-ack", "worker", "ada", "request_id", "made-up")
	early := o.does("read-shutdown-ack", "worker", "ada").Data
	h.Equal(t, "answered early", early.Stopped || early.Ack.Status != "", false)

	o.does("write-shutdown-ack", "worker", "ada", "request_id", id)
	h.Equal(t, "the answer", o.does("read-shutdown-ack", "worker", "ada", "request_id", id).Data.Ack.Status, "accept")
	o.Await("the worker to stop", func() bool { return o.does("read-shutdown-ack", "worker", "ada").Data.Stopped })
	h.Equal(t, "the work is saved", o.Saved("half.txt", "half.txt"), true)
	o.isRefused(wire.WorkerUnavailable, "claim-task", "task_id", "a", "worker", "ada")
	o.does("register-worker", "worker", "ada")
	o.does("transition-task-status", completion("a", o.claims("a", "ada"))...)
	h.Equal(t, "what was verified", o.Files(o.Completes().Status.Commit), "README.md half.txt")
}

func TestShutdownOfAHostedWorker(t *testing.T) {
	t.Parallel()
	o := outsider{h.New(t, nil)}
	o.Script("a", `if first; then echo half > half.txt; signal there; await never; fi; await go; work`)
	o.Begin(`workers: 1, tasks: [{name: a, description: x}]`)
	o.AwaitSignal("there")
	o.does("write-shutdown-request", "worker", "worker-1")
	o.Await("the answer", func() bool { return o.does("read-shutdown-ack", "worker", "worker-1").Data.Ack.Status == "accept" })
	o.Signal("go")
	h.Equal(t, "what was verified", o.Files(o.Completes().Status.Commit), "README.md a.txt half.txt")
}

func TestMailOfExternalWorkers(t *testing.T) {
	t.Parallel()
	o := externalTeam(t, `tasks: [{name: a, description: x}], maxQuestions: 0`, "ada", "bob")
	o.AwaitTeam(h.TeamName, "exec", func(s *api.TeamStatus) bool { return s.Stage == api.StageExec })
	o.does("send-message", "from_worker", "bob", "to_worker", "ada", "body", "one")
	o.does("broadcast", "from_worker", "leader-fixed", "body", "two")
	o.isRefused(wire.Forbidden, "broadcast", "from_worker", "bob", "body", "x")
	o.isRefused(wire.Forbidden, "send-message", "from_worker", "bob", "to_worker", "all", "body", "x")
	h.Contains(t, "a refusal", o.Exits(2, h.Binary(), "send", "demo", "adda", "x").Stderr, `did you mean "ada"?`)
	h.Contains(t, "a refusal", o.Exits(2, h.Binary(), "send", "demo", "lead", "x").Stderr, "nobody would read")

	o.does("send-message", "from_worker", "ada", "to_worker", "lead", "body", "Which colour?")
	o.AwaitTeam(h.TeamName, "the question", func(s *api.TeamStatus) bool { return len(s.Questions) == 1 })
	h.Contains(t, "status", o.OK("status").Stdout, "ada asks: Which colour?", "crewctl send demo ada")
	h.Contains(t, "send", o.OK("send", "demo", "ada", "three").Stdout, "ada: waits in its inbox")
	o.AwaitTeam(h.TeamName, "the answer", func(s *api.TeamStatus) bool { return len(s.Questions) == 0 })

	file := filepath.Join(o.Root, "messages.yaml")
	const message = "{apiVersion: crewctl.dev/v1alpha1, kind: Message, metadata: {name: %s}, spec: {team: demo, to: ada, body: %s}}\n---\n"
	o.Write(file, fmt.Sprintf(message+message, "z", "four", "a", "five"))
	o.OK("apply", "-f", file)
	h.Contains(t, "a second apply", o.OK("apply", "-f", file).Stdout, "message.crewctl.dev/z unchanged")
	o.Write(file, fmt.Sprintf(message, "z", "other"))
	h.Contains(t, "an edit", o.Exits(2, h.Binary(), "apply", "-f", file).Stderr, "messages.yaml:1", "cannot be changed")

	unread := func(worker string) (bodies []string) {
		for _, m := range o.does("mailbox-list", "worker", worker, "include_delivered", false).Data.Messages {
			bodies = append(bodies, m.Body)
		}
		return bodies
	}
	h.Equal(t, "ada's inbox", fmt.Sprint(unread("ada")), "[one two three four five]")
	id := o.does("mailbox-list", "worker", "ada").Data.Messages[1].ID
	for _, first := range []bool{true, false} {
		h.Equal(t, "updated", o.does("mailbox-mark-delivered", "worker", "ada", "message_id", id).Data.Updated, first)
	}
	o.isRefused(wire.MessageNotFound, "mailbox-mark-delivered", "worker", "bob", "message_id", "z")
	h.Contains(t, "describe", o.OK("describe", "message", id).Stdout, "to ada, via Inbox")
	h.Contains(t, "get all", o.OK("get", "all").Stdout, "message.crewctl.dev/z")
	o.OK("delete", "message", "z")
	h.Equal(t, "the inboxes", fmt.Sprint(unread("ada"), unread("bob")), "[one three five] [two]")
}

func TestAgentActsOnlyAsItself(t *testing.T) {
	t.Parallel()
	o := outsider{h.New(t, nil)}
	o.Env = append(o.Env, "BINARY="+h.Binary())
	o.Script("a", `call() { CREWCTL_STATE_DIR="$CONTROL/state" "$BINARY" api "$2" --input "$3" --json > "$CONTROL/$1"; echo $? > "$CONTROL/$1.code"; }
		call progress report-progress '{"text":"Half way."}'
		signal there; await go
		call inbox mailbox-list '{}'
		call tasks list-tasks '{"team_name":"demo"}'
		call sent send-message '{"from_worker":"worker-1","to_worker":"ada","body":"Hello."}'
		call worker send-message '{"from_worker":"ada","to_worker":"ada","body":"x"}'
		call team list-tasks '{"team_name":"other"}'
		call all send-message '{"to_worker":"all","body":"x"}'
		call create create-task '{"team_name":"demo","subject":"x","description":"x"}'
		"$BINARY" send demo ada x 2> "$CONTROL/send"
		work`)
	o.OK("apply", "-f", o.Manifest(`workers: 1, tasks: [{name: a, description: x}]`))
	o.does("register-worker", "worker", "ada")
	o.AwaitSignal("there")
	o.Await("status to show the progress", func() bool { return strings.Contains(o.OK("status").Stdout, "Half way.") })
	h.Contains(t, "send", o.OK("send", "demo", "--all", "Mind the gap.").Stdout, "worker-1: waits in its inbox, for the agent to read")
	o.Signal("go")
	o.Completes()

	reply := func(name string) apiReply {
		path := filepath.Join(o.Control, name)
		return o.read(h.Result{Stdout: o.Read(path), Code: int(o.Read(path + ".code")[0] - '0')})
	}
	h.Equal(t, "the inbox", reply("inbox").Data.Messages[0].Body, "Mind the gap.")
	h.Equal(t, "the owner", reply("tasks").Data.Tasks[0].Owner, "worker-1")
	for name, code := range map[string]wire.Code{"sent": "", "worker": wire.AuthMismatch, "team": wire.AuthMismatch, "all": wire.Forbidden, "create": wire.Forbidden} {
		h.Equal(t, "the code of "+name, reply(name).Error.Code, code)
	}
	h.Contains(t, "send", o.Read(filepath.Join(o.Control, "send")), "agents cannot start or steer teams")
	mailbox := o.does("mailbox-list", "worker", "ada").Data.Messages
	h.Equal(t, "ada's mail", fmt.Sprint(len(mailbox), mailbox[1].From, mailbox[1].Body), "2worker-1Hello.")
	made, _ := filepath.Glob(filepath.Join(o.Control, "state"))
	h.Equal(t, "state directories that the agent made", len(made), 0)
}

func TestBadRequestsChangeNothing(t *testing.T) {
	t.Parallel()
	o := externalTeam(t, `tasks: [{name: a, description: x}, {name: b, description: x, blockedBy: [a]}]`, "ada")
	token := o.claims("a", "ada")
	state := func() (lines []string) {
		var messages api.MessageList
		h.Must(t, o.Client().List(context.Background(), &messages, client.InNamespace(o.Namespace)))
		for _, task := range o.Tasks() {
			lines = append(lines, fmt.Sprint(task.Name, task.Generation, task.Status.Phase, task.Status.Launches))
		}
		return append(lines, fmt.Sprint(len(messages.Items), len(o.Workers()), o.Task("a", api.TaskRunning).Status.LastAttempt().Lease))
	}
	before := fmt.Sprint(state())
	const letter, task = `"team_name":"demo","from_worker":"user","to_worker":"ada",`, `"team_name":"demo","subject":"s","description":"d",`
	ending, long := `"team_name":"demo","task_id":"a","from":"in_progress","claim_token":"`+token+`",`, strings.Repeat("é", 32<<10)+"x"
	for _, c := range []struct {
		operation, input string
		code             wire.Code
		says             string
	}{
		{"send-message", `{` + letter + `"body":"` + long + `"}`, wire.TooLarge, "65537 bytes"},
		{"send-message", `{` + letter + `"body":"x"}` + strings.Repeat(" ", 2<<20), wire.TooLarge, "1 MiB"},
		{"send-message", `{` + letter + `"body":"x"`, wire.InvalidInput, "not valid JSON"},
		{"send-message", `{` + letter + `"body":"x","body":"y"}`, wire.InvalidInput, `duplicate field "body"`},
		{"send-message", `{` + letter + `"bdy":"x"}`, wire.InvalidInput, `unknown field "bdy"`},
		{"send-message", `{` + letter + `"body":7}`, wire.InvalidInput, "body must be of type string"},
		{"send-message", `[]`, wire.InvalidInput, "one JSON object"},
		{"send-mesage", `{}`, wire.UnknownOperation, `"send-message"?`},
		{"list-tasks", `{"team_name":"../demo"}`, wire.InvalidInput, "team_name"},
		{"list-tasks", `{"team_name":"other"}`, wire.TeamNotFound, "other"},
		{"create-task", `{` + task + `"task_id":"a"}`, wire.AlreadyExists, `"a"`},
		{"create-task", `{` + task + `"blocked_by":["c"]}`, wire.TaskNotFound, "blocked_by"},
		{"create-task", `{` + task + `"role":"excutor"}`, wire.InvalidInput, "executor"},
		{"create-task", `{` + task + `"files":["[a"]}`, wire.InvalidInput, "files[0]"},
		{"create-task", `{` + task + `"files":[` + strings.Repeat(`"a",`, 200) + `"a"]}`, wire.InvalidInput, "200"},
		{"update-task", `{` + task + `"task_id":"b","blocked_by":["b"]}`, wire.InvalidInput, "cycle"},
		{"update-task", `{` + task + `"task_id":"b","status":"completed"}`, wire.InvalidInput, `"status"`},
		{"transition-task-status", `{` + ending + `"to":"pending"}`, wire.InvalidTransition, "completed or failed"},
		{"transition-task-status", `{` + ending + `"to":"completed","result":"` + long + `"}`, wire.TooLarge, "16384"},
		{"register-worker", `{"team_name":"demo","worker":"all"}`, wire.InvalidInput, "another name"},
	} {
		command := exec.CommandContext(t.Context(), h.Binary(), "api", c.operation, "--json", "--input", "-")
		command.Dir, command.Env, command.Stdin = o.Repo, o.Env, strings.NewReader(c.input)
		output, _ := command.Output() // The exit code is checked with the reply.
		refusal := o.read(h.Result{Code: command.ProcessState.ExitCode(), Stdout: string(output)}).Error
		if refusal.Code != c.code || !strings.Contains(refusal.Message, c.says) {
			t.Errorf("%s %.120s: %s: %s; want %s, with %s", c.operation, c.input, refusal.Code, refusal.Message, c.code, c.says)
		}
	}
	h.Contains(t, "send", o.Exits(2, h.Binary(), "send", "demo", "ada", long).Stderr, "64 KiB")
	h.Equal(t, "the objects", fmt.Sprint(state()), before)
}
