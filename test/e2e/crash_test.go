//go:build unix

package e2e

import (
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	api "crewctl.dev/crewctl/api/v1alpha1"
	h "crewctl.dev/crewctl/test/harness"
)

// processOf returns the pid of the world's crewctl that runs this verb, or 0.
func processOf(w *h.World, verb string) int {
	for _, p := range w.Processes() {
		if argv, _ := p.CmdlineSlice(); len(argv) > 1 && argv[1] == verb {
			return int(p.Pid)
		}
	}
	return 0
}

// killAll freezes these processes before it kills any, so that none can restart another.
func killAll(w *h.World, verbs ...string) {
	var pids []int
	for _, verb := range verbs {
		pid := processOf(w, verb)
		h.Equal(w.T, verb+" runs", pid != 0, true)
		h.Must(w.T, syscall.Kill(pid, syscall.SIGSTOP))
		pids = append(pids, pid)
	}
	for _, pid := range pids {
		h.Must(w.T, syscall.Kill(pid, syscall.SIGKILL))
	}
	w.Await("the killed processes to go", func() bool { return !slices.ContainsFunc(pids, w.Alive) })
}

func TestResumeAtEveryStage(t *testing.T) {
	t.Parallel()
	steps := map[string]string{
		"planner":  `answer '{"tasks":[{"name":"a","description":"Write a."}]}'`,
		"analyst":  `answer '{"acceptance":["It exists."]}'`,
		"a":        `work`,
		"fix-1":    `touch mended`,
		"verifier": `answer '{"verdict":"approve"}'`,
	}
	for _, victims := range []string{"run", "serve", "runner", "run serve runner"} {
		for at := range steps {
			t.Run(victims+" at "+at, func(t *testing.T) {
				t.Parallel()
				w := h.New(t, nil)
				for task, script := range steps {
					if task == at {
						script = `if first; then echo half > half.txt; signal there; await go; fi; ` + script
					}
					w.Script(task, script)
				}
				manifest := w.Manifest(`goal: Write a file, checks: [test -f mended], maxAttempts: 1`)
				run := w.Start(h.Binary(), "run", "-f", manifest)
				agent := w.AwaitSignal("there")
				killAll(w, strings.Fields(victims)...)
				if strings.HasPrefix(victims, "run ") || victims == "run" {
					run.Result()
					run = w.Start(h.Binary(), "run", "-f", manifest)
				}
				calls := "explore planner analyst a fix-1 verifier"
				if strings.Contains(victims, "runner") {
					w.Await("the orphaned agent to be ended", func() bool { return !w.Alive(agent) })
					calls = strings.Replace(calls, " "+at+" ", " "+at+" "+at+" ", 1) + map[bool]string{true: " verifier"}[at == "verifier"]
				}
				w.Signal("go")
				result := run.Result()
				h.Equal(t, "exit code after\n"+result.Output(), result.Code, 0)
				team := w.Completes()
				h.Equal(t, "calls", w.Called(), calls)
				h.Equal(t, "stages", h.Stages(team), "plan prd exec verify fix exec verify complete")
				h.Equal(t, "fix loops", team.Status.FixLoops, 1)
				h.Equal(t, "the work is saved", w.Saved("half.txt", "half"), true)
				h.Equal(t, "it landed", strings.Contains(w.Files("crewctl/demo"), "half.txt"), at == "a" || at == "fix-1")
				h.Equal(t, "worktrees", w.Worktrees(), 0)
			})
		}
	}
}

func TestRunnerKilledDuringChecksCallsNoAgentAgain(t *testing.T) {
	t.Parallel()
	w := h.New(t, nil)
	w.Script("a", `work; answer '{"summary":"Paid for once.","usage":{"usd":1}}'`)
	w.Begin(`tasks: [{name: a, checks: ["touch junk; test $CREWCTL_ATTEMPT != 1 || { echo $$ > $CONTROL/signal.check; sleep 600; }"]}]`)
	w.AwaitSignal("check")
	killAll(w, "runner")
	team := w.Completes()
	h.Equal(t, "calls", w.Called(), "a verifier")
	h.Equal(t, "files", w.Files("crewctl/demo"), "README.md a.txt")
	h.Equal(t, "cost", *team.Status.Usage.USD, 1)
	h.Equal(t, "summary", w.Task("a", api.TaskComplete).Status.Summary, "Paid for once.")
}

func TestRunnerRestartsTheServer(t *testing.T) {
	t.Parallel()
	w := h.New(t, nil)
	w.Script("a", `signal a; await go; work`)
	w.Script("verifier", `signal reviewed; answer '{"verdict":"approve"}'`)
	w.OK("apply", "-f", w.Manifest(`tasks: [{name: a}]`))
	w.AwaitSignal("a")
	killAll(w, "serve")
	w.Signal("go")
	w.AwaitSignal("reviewed")
	w.OK("wait", "demo")
	h.Equal(t, "calls", w.Called(), "a verifier")
}

func TestResultWaitsOnDiskWhileTheServerIsStopped(t *testing.T) {
	t.Parallel()
	w := h.New(t, nil)
	w.Script("verifier", `signal reviewing; await go; answer '{"verdict":"approve"}'`)
	w.OK("apply", "-f", w.Manifest(`tasks: [{name: a}]`))
	w.AwaitSignal("reviewing")
	w.OK("stop")
	w.Signal("go")
	w.Await("the runner to leave", func() bool { return len(w.Processes()) == 0 })
	w.OK("wait", "demo")
	h.Equal(t, "calls", w.Called(), "a verifier")
}

func TestUpgradeAdoptsRunningAgents(t *testing.T) {
	t.Parallel()
	w := h.New(t, nil)
	w.Script("a", `signal a; await go; work`)
	w.OK("apply", "-f", w.Manifest(`tasks: [{name: a}, {name: b, blockedBy: [a]}]`))
	agent, server := w.AwaitSignal("a"), processOf(w, "serve")

	// A copy with another build id is, to crewctl, another release.
	upgraded := filepath.Join(w.Root, "crewctl")
	binary, err := os.ReadFile(h.Binary())
	h.Must(t, err)
	id := strings.TrimSpace(w.Start("env", "HOME="+os.Getenv("HOME"), "go", "tool", "buildid", h.Binary()).Result().Stdout)
	at := strings.Index(string(binary[:64<<10]), id)
	h.Equal(t, "the build id is in the binary", id != "" && at > 0, true)
	binary[at] ^= 1
	w.Write(upgraded+".new", string(binary))
	w.Exits(0, "install", upgraded+".new", upgraded)

	w.Exits(0, upgraded, "status", "demo")
	h.Equal(t, "the old server is alive", w.Alive(server), false)
	h.Equal(t, "the agent is alive", w.Alive(agent), true)
	w.Signal("go")
	w.Exits(0, upgraded, "wait", "demo")
	h.Equal(t, "calls", w.Called(), "a b verifier")
}

// stubborn starts a grandchild in a session of its own that ignores SIGTERM.
const stubborn = `( setsid sh -c 'trap "" TERM; echo $$ > "$CONTROL/signal.stubborn"; while :; do sleep 0.1; done' & ); await stubborn; `

func TestNoProcessOutlivesItsAttempt(t *testing.T) {
	t.Parallel()
	for _, ending := range []string{"the agent exits", "the runner is killed", "the team is cancelled"} {
		t.Run(ending, func(t *testing.T) {
			t.Parallel()
			w := h.New(t, nil)
			bystander := w.Start("sh", "-c", `until [ -e "$CONTROL/signal.over" ]; do sleep 0.1; done`, w.Agent())
			w.Script("a", `if first; then `+stubborn+`await go; fi; work`)
			w.Begin(`tasks: [{name: a}]`)
			grandchild := w.AwaitSignal("stubborn")
			switch ending {
			case "the agent exits":
				w.Signal("go")
				w.Task("a", api.TaskComplete)
			case "the runner is killed":
				killAll(w, "runner")
				w.Task("a", api.TaskComplete)
			default:
				w.OK("cancel", "demo")
			}
			h.Equal(t, "the grandchild is alive", w.Alive(grandchild), false)
			w.Signal("over")
			h.Equal(t, "the exit code of a process that crewctl did not start", bystander.Result().Code, 0)
		})
	}
}

func TestUnresponsiveRunnerIsStoppedWithItsWorkSaved(t *testing.T) {
	t.Parallel()
	w := h.New(t, nil)
	w.Script("a", `work; signal a; await never`)
	w.Begin(`tasks: [{name: a}], timeouts: {shutdown: 100ms}`)
	agent := w.AwaitSignal("a")
	h.Must(t, syscall.Kill(processOf(w, "runner"), syscall.SIGSTOP))
	w.OK("cancel", "demo")
	h.Equal(t, "reason", w.Workers()[0].Status.Reason, api.ReasonUnresponsive)
	h.Equal(t, "the agent is alive", w.Alive(agent), false)
	h.Equal(t, "the work is saved", w.Saved("a.txt", "a"), true)
}

func TestKilledAgentGoesOnFromItsWork(t *testing.T) {
	t.Parallel()
	w := h.New(t, nil)
	w.Script("a", `if first; then echo half > half.txt; signal a; await never; fi; work`)
	w.Begin(`tasks: [{name: a}]`)
	h.Must(t, syscall.Kill(w.AwaitSignal("a"), syscall.SIGKILL))
	w.Completes()
	h.Equal(t, "files", w.Files("crewctl/demo"), "README.md a.txt half.txt")
}

func TestCorruptFileStopsOnlyItsTeam(t *testing.T) {
	t.Parallel()
	for _, kind := range []string{"teams", "tasks"} {
		t.Run(kind, func(t *testing.T) {
			t.Parallel()
			w := h.New(t, nil)
			manifest := w.Manifest(`tasks: [{name: a}], stage: exec`)
			w.OK("run", "-f", manifest)
			name := map[string]string{"teams": "demo", "tasks": w.Task("a", api.TaskComplete).Name}[kind]
			objects := len(w.Tasks()) + len(w.Workers())
			w.OK("stop")
			path := filepath.Join(w.StateDir(), "store", kind, "default", name+".json")
			whole := w.Read(path)
			w.Write(path, whole[:len(whole)/2])

			result := w.Crewctl("run", "-f", manifest)
			h.Equal(t, "run succeeded", result.Code == 0, false)
			h.Contains(t, "the output of run", result.Output(), path)
			w.Create(w.NewTeam("other", `tasks: [{name: b}]`))
			w.OK("wait", "other")
			w.OK("delete", "team", "other")
			h.Equal(t, "the corrupt bytes", w.Read(path), whole[:len(whole)/2])

			w.Write(path, whole)
			w.OK("stop")
			w.OK("approve", "demo")
			w.OK("wait", "demo")
			h.Equal(t, "calls of a", len(w.Calls("a")), 1)
			h.Equal(t, "objects, with the verifier and finish", strconv.Itoa(len(w.Tasks())+len(w.Workers())), strconv.Itoa(objects+2))
		})
	}
}

func TestTimeBudgetStopsAgentsWithOrWithoutAServer(t *testing.T) {
	t.Parallel()
	for _, server := range []string{"running", "stopped"} {
		t.Run(server, func(t *testing.T) {
			t.Parallel()
			w := h.New(t, nil)
			w.Script("a", `work; signal a; await never`)
			w.Begin(`tasks: [{name: a}]`)
			agent := w.AwaitSignal("a")
			w.Edit(`budget: {duration: 3s}`)
			if server == "stopped" {
				w.AwaitTeam(h.TeamName, "the edit to be seen", func(*api.TeamStatus) bool { return true })
				w.OK("stop")
			}
			w.Await("the agent to be stopped", func() bool { return !w.Alive(agent) })
			h.Contains(t, "wait", w.Exits(3, h.Binary(), "wait", "demo").Output(), "has run for 3s")
			h.Equal(t, "the work is saved", w.Saved("a.txt", "a"), true)
		})
	}
}
