//go:build agents && linux

package agents

import (
	"fmt"
	"testing"

	"crewctl.dev/crewctl/api/v1alpha1"
	"crewctl.dev/crewctl/test/harness"
	"crewctl.dev/crewctl/test/model"
)

// endless writes one file after another, at 10,000 tokens a request.
func endless(r model.Request) model.Reply {
	reply := model.Write(fmt.Sprintf("%s-%d.txt", taskOf(r), r.Turn), "more\n")
	reply.InputTokens, reply.OutputTokens = 9000, 1000
	return reply
}

func TestATokenBudgetStopsALiveAgent(t *testing.T) {
	forEachCLI(t, func(t *testing.T, cli string) {
		w := newMixedWorld(t, nil, scripts{"note": func(r model.Request) model.Reply {
			// A scripted model answers faster than any CLI reports, so it is made to think in the end.
			if r.Turn >= 6 {
				return model.Hang()
			}
			return endless(r)
		}})
		w.Begin(inRole("executor", cli) + ", budget: {tokens: 45000}")
		team := w.Reaches(v1alpha1.TeamPaused, v1alpha1.ReasonBudgetExceeded)
		harness.Equal(t, "the attempts", harness.Outcomes(w.Task("note", v1alpha1.TaskPending)), "Interrupted")
		harness.Equal(t, "whether the work is saved", w.Saved("note-1.txt", "more"), true)
		harness.Equal(t, "whether the cost is known", team.Status.Usage.USD != nil, cli == "claude")
	})
}

func TestAgentsSideBySideShareADollarBudget(t *testing.T) {
	const budget, workers = 0.5, 3
	w := newWorld(t, nil, scripts{"a": endless, "b": endless, "c": endless})
	w.Begin(fmt.Sprintf(`agent: {provider: claude}, workers: %d, budget: {usd: %v}, tasks: [{name: a}, {name: b}, {name: c}]`, workers, budget))
	usage := w.Reaches(v1alpha1.TeamPaused, v1alpha1.ReasonBudgetExceeded).Status.Usage
	request := *usage.USD / (float64(*usage.Tokens) / 10000)
	if over := *usage.USD - budget; over < 0 || over > workers*request {
		t.Errorf("it spent $%.3f of $%v, at $%.3f a request", *usage.USD, budget, request)
	}
}
