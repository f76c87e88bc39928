package answer_test

import (
	"reflect"
	"strings"
	"testing"

	"crewctl.dev/crewctl/api/v1alpha1"
	"crewctl.dev/crewctl/internal/answer"
	"crewctl.dev/crewctl/internal/routing"
)

func parse(kind answer.Kind, raw string) (v1alpha1.Answer, error) {
	_, given, err := answer.Contract{Kind: kind, MaxTasks: 2, Routing: routing.Snapshot(v1alpha1.Routing{})}.Parse([]byte(raw))
	return given, err
}

func TestABadAnswerIsRefusedWithItsFault(t *testing.T) {
	for _, c := range []struct {
		kind      answer.Kind
		raw, want string
	}{
		{answer.Review, " \n", "no answer"},
		{answer.Review, "null", "verdict"},
		{answer.Review, `{"verdict": "APPROVE"}`, "verdict"},
		{answer.Review, `{"verdict": "approve"} {"verdict": "reject"}`, "not one complete JSON object"},
		{answer.Review, `{"verdict": "approve", "findings": [{"severity": "high"}]}`, "findings[0].severity"},
		{answer.Report, `{"needs": ["executor"]}`, "needs"},
		{answer.Criteria, `{"acceptance": [" "]}`, "at least one criterion"},
		{answer.Plan, `{"tasks": []}`, "from 1 to 2"},
		{answer.Plan, `{"tasks": [{}, {}, {}]}`, "from 1 to 2"},
		{answer.Plan, `{"tasks": [{"name": "a b", "description": "x"}]}`, "tasks[0].name"},
		{answer.Plan, `{"tasks": [{"name": "a", "description": "x", "blockedBy": ["a"]}]}`, "cycle: a -> a"},
		{answer.Plan, `{"tasks": [{"name": "a", "description": "x", "provider": "command"}]}`, "tasks[0].provider"},
	} {
		if _, err := parse(c.kind, c.raw); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s: got %v, want an error about %q", c.raw, err, c.want)
		}
	}
}

func TestOnlyAWholeApprovalApproves(t *testing.T) {
	const whole = `{"verdict": "approve", "findings": [{"severity": "nit", "message": "x"}]}`
	for length := range len(whole) + 1 {
		if given, err := parse(answer.Review, whole[:length]); (err == nil && given.Approves()) != (length == len(whole)) {
			t.Errorf("%q: got %+v, %v", whole[:length], given, err)
		}
	}
	buried := `{"verdict": "approve", "findings": [` + strings.Repeat(`{"severity": "nit"},`, 500) + `{"severity": "major"}]}`
	if given, err := parse(answer.Review, buried); err != nil || given.Approves() {
		t.Errorf("a major finding after 500 nits: approves = %t, %v", given.Approves(), err)
	}
	if given, err := parse(answer.Report, whole); err != nil || given.Approves() {
		t.Errorf("a verdict that nobody asked for: approves = %t, %v", given.Approves(), err)
	}
}

func TestAPlannerCannotSetWhatIsAPersons(t *testing.T) {
	given, err := parse(answer.Plan, `{"tasks": [{"name": "a", "description": "Title\nmore", "checks": ["true"], "skip": true, "owner": "w"}]}`)
	want := []v1alpha1.NamedTask{{Name: "a", Work: v1alpha1.Work{Subject: "Title", Description: "Title\nmore"}}}
	if err != nil || !reflect.DeepEqual(given.Tasks, want) {
		t.Errorf("got %+v, %v", given.Tasks, err)
	}
}
