package pipeline

import (
	"reflect"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"crewctl.dev/crewctl/api/v1alpha1"
)

func TestAHandoffHasItsHeadingsInTwentyLines(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		items := func(label string) []string {
			return rapid.SliceOfN(rapid.StringMatching(`[a-z\n\r ]{0,9}`), 0, 30).Draw(t, label)
		}
		got := renderHandoff("exec", v1alpha1.Handoff{
			Decided: items("decided"), Rejected: items("rejected"), Risks: items("risks"), Files: items("files"), Remaining: items("remaining"),
		})
		for _, heading := range []string{"Decided", "Rejected", "Risks", "Files", "Remaining"} {
			if strings.Count(got, "\n") >= 20 || !strings.Contains(got, heading) {
				t.Fatalf("too long, or without %s:\n%s", heading, got)
			}
		}
	})
}

func TestNotesAreThreeLinesAtMostAndNoneForASmoothRun(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		team := &v1alpha1.Team{Status: v1alpha1.TeamStatus{
			RunID: "run", Message: "two\nlines", FixLoops: rapid.Int32Range(0, 1).Draw(t, "loops"),
			Phase: rapid.SampledFrom([]v1alpha1.TeamPhase{v1alpha1.TeamComplete, v1alpha1.TeamFailed}).Draw(t, "phase"),
		}}
		failed := team.Status.Phase == v1alpha1.TeamFailed
		smooth := !failed && team.Status.FixLoops == 0
		var tasks []*v1alpha1.Task
		for _, outcome := range rapid.SliceOf(rapid.SampledFrom([]v1alpha1.Outcome{"Succeeded", "Failed", "HostLost", "Conflict"})).Draw(t, "outcomes") {
			smooth = smooth && outcome == v1alpha1.OutcomeSucceeded
			attempt := v1alpha1.Attempt{AttemptResult: v1alpha1.AttemptResult{Outcome: outcome, Message: "two\nlines"}}
			tasks = append(tasks, &v1alpha1.Task{Status: v1alpha1.TaskStatus{RunID: "run", Attempts: []v1alpha1.Attempt{attempt}}})
		}
		notes := Notes(team, tasks)
		if strings.Count(strings.Join(notes.Problems, "\n"), "\n") >= 3 || smooth != (len(notes.Problems) == 0) ||
			failed != strings.Contains(strings.Join(notes.Issues, ""), "Incident") {
			t.Fatalf("notes: %q", notes)
		}
	})
}

// drive decides and completes tasks until the team is at rest, and returns the tasks in the order of their making.
func drive(t *testing.T, spec v1alpha1.TeamSpec, answers map[string]v1alpha1.Answer) string {
	t.Helper()
	spec.Workers, spec.MaxFixLoops = new(int32(0)), new(int32(1))
	snapshot := Snapshot{Team: &v1alpha1.Team{Spec: spec}, Repository: v1alpha1.Repository{URL: "/repository"}, Now: time.Unix(1, 0)}
	var made []string
	for range 50 {
		decision := Decide(snapshot)
		if !reflect.DeepEqual(decision, Decide(snapshot)) {
			t.Fatal("one snapshot gave two decisions")
		}
		if snapshot.Team.Status = decision.Status; decision.Status.Phase.AtRest() {
			return strings.Join(append(made, decision.Status.Reason), " ")
		}
		for _, task := range decision.CreateTasks {
			name := v1alpha1.ShortName(task)
			given, scripted := answers[name]
			if delete(answers, name); !scripted {
				given = v1alpha1.Answer{Verdict: v1alpha1.VerdictApprove, Tasks: []v1alpha1.NamedTask{{Name: "work"}}}
			}
			task.UID, task.Status = "uid", v1alpha1.TaskStatus{Phase: v1alpha1.TaskComplete, RunID: decision.Status.RunID, Commit: "tip", Answer: given}
			snapshot.Tasks, made = append(snapshot.Tasks, task), append(made, strings.TrimSuffix(name+":"+string(task.Spec.Tier), ":"))
		}
	}
	t.Fatalf("the team never rests: %s", snapshot.Team.Status.Message)
	return ""
}

func TestWhoTakesPart(t *testing.T) {
	type answers = map[string]v1alpha1.Answer
	goal, byHand := v1alpha1.TeamSpec{Goal: "goal"}, v1alpha1.TeamSpec{Tasks: []v1alpha1.NamedTask{{Name: "work"}}}
	findings := func(files ...string) answers {
		review := v1alpha1.Answer{Verdict: v1alpha1.VerdictApprove}
		for _, file := range files {
			review.Findings = append(review.Findings, v1alpha1.Finding{Severity: v1alpha1.SeverityMajor, File: file})
		}
		return answers{"verifier": review}
	}
	for _, c := range []struct {
		spec    v1alpha1.TeamSpec
		answers answers
		want    string
	}{
		{goal, nil, "prepare explore planner work analyst verifier finish ReviewedOnly"},
		{v1alpha1.TeamSpec{Goal: "goal", Stage: "plan"}, nil, "prepare explore planner work StageReached"},
		{v1alpha1.TeamSpec{Goal: "goal", Acceptance: []string{"x"}, Checks: []string{"x"}}, nil, "prepare explore planner work checks verifier finish Verified"},
		{goal, answers{"explore": {Needs: []string{"architect"}}}, "prepare explore architect planner work analyst verifier code-reviewer finish ReviewedOnly"},
		{goal, answers{"analyst": {Needs: []string{"critic"}}, "critic": {Verdict: "revise"}},
			"prepare explore planner work analyst critic analyst-2 verifier finish ReviewedOnly"},
		{byHand, answers{"work": {Needs: []string{"security-reviewer"}}}, "work prepare verifier security-reviewer finish ReviewedOnly"},
		{byHand, answers{"verifier": {}}, "work prepare verifier fix-1 verifier finish ReviewedOnly"},
		{byHand, findings("a", "b"), "work prepare verifier fix-1-1 fix-1-2 verifier finish ReviewedOnly"},
		{byHand, findings("a", "b", "c", "d", "e", "f"), "work prepare verifier fix-1:HIGH verifier finish ReviewedOnly"},
	} {
		if got := drive(t, c.spec, c.answers); got != c.want {
			t.Errorf(" got %s\nwant %s", got, c.want)
		}
	}
}
