package cli

import (
	"strings"
	"testing"

	"crewctl.dev/crewctl/api/v1alpha1"
)

func TestSendSaysHowItGoes(t *testing.T) {
	w := servedWorld(t)
	w.apply(document("Team", "demo", "goal: Work"), document("Worker", "worker-1", "team: demo"),
		document("Worker", "worker-2", "team: demo, drain: true"))
	asking := running
	asking.Questions = []v1alpha1.Question{{Message: "q", From: "worker-9", Text: "Tabs\nor spaces?"}}
	w.report("demo", asking)
	status := tried(v1alpha1.TaskRunning, v1alpha1.AttemptResult{})
	status.Attempts[0].Provider, status.Attempts[0].WorkerObject = v1alpha1.ProviderClaude, "worker-1"
	w.makeTask("demo", "demo-a", "a", status)

	following := w.start("wait", "demo")
	following.await("worker-9 asks: Tabs or spaces?")
	following.await(`crewctl send demo worker-9 "<answer>"`)
	following.interrupt()
	following.end(exitPaused)
	w.expect("the answer to a worker that has gone", w.run(exitOK, "send", "demo", "worker-9", "Tabs."), "worker-9: has left the team; its question is closed\n")

	w.stdin = "Two\nlines.\n"
	said := w.run(exitOK, "send", "demo", "--all", "-")
	for _, want := range []string{"worker-1: is on its way to its running turn", "worker-2: waits in its inbox, but the worker takes no more tasks"} {
		if !strings.Contains(said, want) {
			t.Errorf("send said %q, without %q", said, want)
		}
	}
	w.expect("the body", w.run(exitOK, "get", "messages", "-o", `jsonpath={.items[?(@.spec.to=="all")].spec.body}`), w.stdin)
}
