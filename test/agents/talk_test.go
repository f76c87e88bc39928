//go:build agents && linux

package agents

import (
	"fmt"
	"strings"
	"sync/atomic"
	"testing"

	"crewctl.dev/crewctl/api/v1alpha1"
	"crewctl.dev/crewctl/test/harness"
	"crewctl.dev/crewctl/test/model"
)

type input = map[string]string

func (w *world) messages() []v1alpha1.Message {
	w.T.Helper()
	var list v1alpha1.MessageList
	harness.Must(w.T, w.Client().List(w.T.Context(), &list))
	return list.Items
}

func TestAMessageReachesARunningTurnOnce(t *testing.T) {
	t.Parallel()
	const text = "/compact Call it @README.md, please."
	finish := afresh(model.Write("note.txt", "A note.\n"), done())
	w := newWorld(t, nil, scripts{"note": func(r model.Request) model.Reply {
		if strings.Contains(r.Conversation, text) {
			return finish(r)
		}
		return model.Bash("sleep 0.2")
	}})
	w.Begin(inRole("executor", "claude") + ", workers: 1")
	w.Await("the turn to begin", func() bool { return len(w.model.Requests()) > 0 })

	harness.Contains(t, "what send says", w.OK("send", harness.TeamName, "worker-1", text).Stdout, "worker-1", "reached its running turn")
	w.Completes()
	requests := w.requests("note")
	last := requests[len(requests)-1]
	harness.Equal(t, "how often the model saw it", strings.Count(last.Conversation, text), 1)
	harness.Equal(t, "whether the file was inlined", strings.Contains(last.Conversation, "A sample."), false)
	harness.Equal(t, "the attempts", harness.Outcomes(w.Task("note", v1alpha1.TaskComplete)), "Succeeded")
	deliveries := w.messages()[0].Status.Deliveries
	harness.Equal(t, "the deliveries", len(deliveries), 1)
	harness.Equal(t, "the way", deliveries[0].Via, v1alpha1.ViaTurn)
}

func TestTheLeadAnswersTheOnlyWorker(t *testing.T) {
	t.Parallel()
	const question, guidance = "Should the note be in French?", "Write it in Welsh."
	var leadCalls atomic.Int32
	work := model.Steps(model.MCP("ask_lead", input{"question": question}), model.Write("note.txt", "Nodyn.\n"), done())
	// The name of the lead's task is not known ahead, so one script serves all tasks.
	w := newWorld(t, nil, nil)
	w.model = model.Start(t, func(r model.Request) model.Reply {
		switch taskOf(r) {
		case "note":
			return work(r)
		case "verifier":
			return approve()
		}
		leadCalls.Add(1)
		if !strings.Contains(r.Prompt, question) {
			t.Errorf("the lead's prompt lacks the question: %s", r.Prompt)
		}
		return model.Answer(input{"summary": "Answered.", "guidance": guidance})
	})
	w.Env = append(w.Env, "ANTHROPIC_BASE_URL="+w.model.URL)
	w.Begin(oneTask + "workers: 1, maxAttempts: 1, agent: {provider: claude}")

	harness.Equal(t, "the files", w.Files(w.Completes().Status.Branch), "README.md note.txt")
	requests := w.requests("note")
	harness.Contains(t, "the tool's result", requests[1].ToolResult, guidance)
	harness.Equal(t, "how often the worker saw the answer", strings.Count(requests[2].Conversation, guidance), 1)
	harness.Equal(t, "the lead's model calls", leadCalls.Load(), 1)
}

func TestAnAgentListsReportsAndMessages(t *testing.T) {
	forEachCLI(t, func(t *testing.T, cli string) {
		const report, body = "Half of the note is written.", "I have renamed Parse."
		teammate, reportSeen := make(chan string, 1), make(chan struct{})
		w := newMixedWorld(t, nil, scripts{"note": func(r model.Request) model.Reply {
			if r.Turn != 2 {
				return model.Steps(model.MCP("list_tasks", input{}), model.MCP("report_progress", input{"text": report}),
					model.Reply{}, model.Write("note.txt", "A note.\n"), done())(r)
			}
			select {
			case <-reportSeen:
				return model.MCP("send_message", input{"to_worker": <-teammate, "body": body})
			case <-t.Context().Done():
				return model.Hang()
			}
		}})
		w.Script("other", "signal working; await sent; work")
		w.Begin(fmt.Sprintf("workers: 2, maxAttempts: 1, tasks: [{name: note, provider: %s}, {name: other}]", cli))
		w.AwaitSignal("working")
		to := w.Calls("other")[0].Worker
		teammate <- to
		w.AwaitTask("note", "to show its progress", func(task *v1alpha1.Task) bool { return task.Status.Message == report })
		close(reportSeen)
		w.Await("the message", func() bool { return len(w.messages()) > 0 })
		sent := w.messages()[0].Spec
		w.Signal("sent")
		w.Completes()

		from := map[string]string{"worker-1": "worker-2", "worker-2": "worker-1"}[to]
		harness.Equal(t, "the message", sent.From+" "+sent.To+" "+sent.Body, from+" "+to+" "+body)
		requests := w.requests("note")
		harness.Equal(t, "the CLI", requests[0].CLI, cli)
		harness.Contains(t, "the list of tasks", requests[1].ToolResult, `"note"`, `"other"`, from)
		harness.Contains(t, "the result of sending", requests[3].ToolResult, "Sent to "+to)
	})
}
