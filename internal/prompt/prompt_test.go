package prompt_test

import (
	"strings"
	"testing"

	"pgregory.net/rapid"

	"crewctl.dev/crewctl/api/v1alpha1"
	"crewctl.dev/crewctl/internal/prompt"
	"crewctl.dev/crewctl/internal/routing"
)

func newCall(role string) prompt.Call {
	team := &v1alpha1.Team{Status: v1alpha1.TeamStatus{Routing: routing.Snapshot(v1alpha1.Routing{})}}
	return prompt.Call{Team: team, Task: &v1alpha1.Task{}, Role: role}
}

func TestEveryRoleHasAPromptOfItsOwn(t *testing.T) {
	seen := map[string]string{}
	for _, role := range routing.Roles() {
		system, _, err := prompt.Build(newCall(role))
		if err != nil || seen[system] != "" {
			t.Errorf("%s: error %v, same as %q", role, err, seen[system])
		}
		seen[system] = role
	}
}

func TestWordsReachTheAgentVerbatim(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var given []string
		words := func(label string) string {
			given = append(given, label+" {{.Goal}} <b> $(x) %s "+rapid.String().Draw(t, label))
			return given[len(given)-1]
		}
		call := newCall(rapid.SampledFrom(routing.Roles()).Draw(t, "role"))
		call.Instructions, call.Team.Status.Goal = words("instructions"), words("goal")
		call.Team.Spec.Acceptance, call.Team.Status.Handoffs = []string{words("criterion")}, []v1alpha1.StageHandoff{{Text: words("handoff")}}
		call.Task.Spec.Subject, call.Task.Spec.Description = words("subject"), words("description")
		call.Task.Status.Attempts = []v1alpha1.Attempt{{AttemptResult: v1alpha1.AttemptResult{Outcome: v1alpha1.OutcomeFailed, Message: words("failure")}}, {}}
		call.Blockers = []*v1alpha1.Task{{Status: v1alpha1.TaskStatus{Summary: words("summary")}}}
		system, task, err := prompt.Build(call)
		for _, want := range given {
			if err != nil || !strings.Contains(system+task, want) {
				t.Fatalf("the prompt lacks %q (error %v)", want, err)
			}
		}
	})
}

func TestOtherTasksCannotFloodAPrompt(t *testing.T) {
	call, long := newCall(routing.Verifier), strings.Repeat("x", 16<<10)
	other := &v1alpha1.Task{Spec: v1alpha1.TaskSpec{Work: v1alpha1.Work{Description: long}}, Status: v1alpha1.TaskStatus{Summary: long}}
	for range v1alpha1.MaxTasks {
		call.Blockers, call.AllWork = append(call.Blockers, other), append(call.AllWork, other)
	}
	if _, task, err := prompt.Build(call); err != nil || len(task) > 200<<10 || !strings.Contains(task, "9800 more") {
		t.Errorf("the prompt has %d bytes, or does not count what it leaves out (error %v)", len(task), err)
	}
}
