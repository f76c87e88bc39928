//go:build agents && linux

package agents

import (
	"regexp"
	"sync/atomic"
	"testing"

	"crewctl.dev/crewctl/api/v1alpha1"
	"crewctl.dev/crewctl/test/harness"
	"crewctl.dev/crewctl/test/model"
)

const oneTask = `tasks: [{name: note, description: Write a note.}], `

func TestOnlyAWholeVerdictCompletesATeam(t *testing.T) {
	cutOff := approve()
	cutOff.StopReason = "max_tokens"
	for name, reply := range map[string]model.Reply{
		"a cut-off approval":     cutOff,
		"cut-off text":           {Text: `{"verdict": "appr`, StopReason: "max_tokens"},
		"an approval in prose":   model.Text("I approve."),
		"an answer with nothing": done(),
		"an empty reply":         model.Text(""),
	} {
		t.Run(name, func(t *testing.T) {
			var mended atomic.Bool
			w := newWorld(t, nil, scripts{
				"note": model.Steps(model.Write("note.txt", "A note.\n"), done()),
				"verifier": func(model.Request) model.Reply {
					if mended.Load() {
						return approve()
					}
					return reply
				},
			})
			result := w.Exits(1, harness.Binary(), "run", "-f", w.Manifest(oneTask+"agent: {provider: claude}, maxAttempts: 1"))
			harness.Contains(t, "the report", result.Stdout, "Failed", "crewctl retry demo")
			harness.Equal(t, "the verified commit", w.team().Status.Commit, "")
			harness.Equal(t, "the verifier's attempts", harness.Outcomes(w.Task("verifier", v1alpha1.TaskFailed)), "InvalidAnswer")

			mended.Store(true)
			w.OK("retry", harness.TeamName)
			w.Completes()
			harness.Equal(t, "the model calls of the work", len(w.requests("note")), 2)
		})
	}
}

func TestADeniedCommandShowsTheLineThatAllowsIt(t *testing.T) {
	const command = "sh generate.sh note.txt"
	generate := model.Bash(command)
	w := newWorld(t, map[string]string{"generate.sh": `echo generated > "$1"`}, scripts{
		"note": model.Steps(generate, done()), "verifier": model.Steps(approve()),
	})
	// As in most containers, there is no sandbox in which the command could run unasked.
	w.withoutSandbox()

	result := w.Exits(1, harness.Binary(), "run", "-f", w.Manifest(oneTask+"agent: {provider: claude}, maxAttempts: 1"))
	allow := regexp.MustCompile(`allow: \[.*\]`).FindString(result.Stdout)
	harness.Equal(t, "the line in the report", allow, `allow: ["`+command+`"]`)
	harness.Contains(t, "the status", w.OK("status", harness.TeamName).Stdout, allow)
	harness.Equal(t, "the files", w.Files(w.team().Status.Branch), "generate.sh")

	w.OK("apply", "-f", w.Manifest(oneTask+"agent: {provider: claude, "+allow+"}, maxAttempts: 1"))
	w.OK("rerun", harness.TeamName)
	harness.Equal(t, "the note", w.Git("show", w.Completes().Status.Branch+":note.txt"), "generated")
}

func TestASuspendedAgentGoesOnWithItsWorkAndItsConversation(t *testing.T) {
	var waiting, resumed atomic.Bool
	var since atomic.Int32
	w := newWorld(t, nil, scripts{
		"note": func(r model.Request) model.Reply {
			switch {
			case resumed.Load():
				return model.Steps(model.Read("first.txt"), model.Write("second.txt", "After.\n"), done())(model.Request{Turn: int(since.Add(1)) - 1})
			case r.Turn == 0:
				return model.Write("first.txt", "Before the suspension.\n")
			}
			waiting.Store(true)
			return model.Hang()
		},
		"verifier": model.Steps(approve()),
	})
	manifest := w.Manifest(oneTask + "agent: {provider: claude}")
	run := w.Start(harness.Binary(), "run", "-f", manifest)
	w.Await("the agent to wait for the model", waiting.Load)
	harness.Equal(t, "whether claude runs", w.claudeRuns(), true)

	w.OK("suspend", harness.TeamName)
	harness.Equal(t, "the exit code of run", run.Result().Code, 3)
	harness.Equal(t, "whether the work is saved", w.Saved("first.txt", "Before the suspension."), true)
	harness.Equal(t, "the files on the branch", w.Files(w.team().Status.Branch), "README.md")
	harness.Equal(t, "whether claude runs", w.claudeRuns(), false)
	w.OK("stop")
	earlier := w.requests("note")

	resumed.Store(true)
	w.OK("resume", harness.TeamName)
	harness.Equal(t, "the files", w.Files(w.Completes().Status.Branch), "README.md first.txt second.txt")
	task := w.Task("note", v1alpha1.TaskComplete)
	harness.Equal(t, "the attempts", harness.Outcomes(task), "Interrupted Succeeded")
	harness.Equal(t, "the session", task.Status.Attempts[1].Session, task.Status.Attempts[0].Session)
	later := w.requests("note")[len(earlier):]
	harness.Contains(t, "the resumed conversation", later[0].Conversation, earlier[1].ToolResult, "# Earlier work is in the worktree")
	harness.Contains(t, "the file that the resumed agent read", later[1].ToolResult, "Before the suspension.")
}
