package pipeline

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"crewctl.dev/crewctl/api/v1alpha1"
	"crewctl.dev/crewctl/internal/journal"
	"crewctl.dev/crewctl/internal/lifecycle"
	"crewctl.dev/crewctl/internal/text"
)

// Notes returns what a run that has ended adds to the notepads: nothing, if nothing broke or slowed it.
func Notes(team *v1alpha1.Team, tasks []*v1alpha1.Task) (notes journal.Notes) {
	status := &team.Status
	if status.RunID == "" {
		return notes
	}
	began := team.CreationTimestamp
	if len(status.StageHistory) > 0 {
		began = status.StageHistory[0].Time
	}
	run := fmt.Sprintf("%s %s (run %s)", began.UTC().Format(time.DateOnly), team.Name, status.RunID)
	tasks = slices.SortedFunc(slices.Values(tasks), func(a, b *v1alpha1.Task) int { return cmp.Compare(a.Name, b.Name) })

	var problems, evidence []string
	if status.Phase == v1alpha1.TeamFailed {
		problems = append(problems, "failed: "+status.Message)
	}
	if status.Iteration > 1 {
		problems = append(problems, "it took "+text.Count(status.Iteration, "iteration"))
	} else if status.FixLoops > 0 {
		problems = append(problems, "verify sent the work back "+text.Count(status.FixLoops, "time"))
	}
	setbacks := map[v1alpha1.Outcome][]string{}
	for _, task := range tasks {
		current := lifecycle.Current(task, status)
		if !task.InRun(status.RunID) {
			continue
		}
		for _, attempt := range current.Attempts {
			setbacks[attempt.Outcome] = append(setbacks[attempt.Outcome], v1alpha1.ShortName(task))
			if attempt.Outcome == v1alpha1.OutcomeProviderUnavailable || attempt.Outcome == v1alpha1.OutcomeRepositoryUnavailable {
				notes.Issues = append(notes.Issues, fmt.Sprintf("- %s: blocked: %s", run, text.FirstLine(attempt.Message, 300)))
			}
		}
		if current.Phase == v1alpha1.TaskFailed && len(evidence) < 5 && (task.IsWork() || task.InRound(status.Round)) {
			evidence = append(evidence, describeFailure(task))
		}
	}
	if line := describeSetbacks(setbacks); line != "" {
		problems = append(problems, line)
	}
	for _, problem := range problems {
		notes.Problems = append(notes.Problems, fmt.Sprintf("- %s: %s", run, text.Line(problem, 500)))
	}
	notes.Issues = distinct(notes.Issues)
	if status.Phase == v1alpha1.TeamFailed {
		p := pass{Snapshot: Snapshot{Team: team}}
		evidence = append(evidence, "the full output is in "+p.command("logs"))
		notes.Issues = append(notes.Issues, fmt.Sprintf("\n## Incident: %s\n- Symptom: %s\n- Evidence: %s\n- Resume: %s; the work so far is on %s",
			run, text.Line(status.Message, 1000), strings.Join(evidence, "; "), p.command("retry"), cmp.Or(status.Branch, "no branch")))
	}
	return notes
}

func describeFailure(task *v1alpha1.Task) string {
	description := v1alpha1.ShortName(task)
	if last := task.Status.LastAttempt(); last != nil {
		description += fmt.Sprintf(", attempt %d: %s", last.Number, text.Line(last.Message, 500))
		if last.SavedRef != "" {
			description += " (saved as " + last.SavedRef + ")"
		}
	}
	return description
}

func describeSetbacks(setbacks map[v1alpha1.Outcome][]string) string {
	var parts []string
	for outcome, tasks := range setbacks {
		switch outcome {
		case "", v1alpha1.OutcomeSucceeded, v1alpha1.OutcomeRejected, v1alpha1.OutcomeInterrupted:
		default:
			parts = append(parts, fmt.Sprintf("%s x%d (%s)", outcome, len(tasks), text.List(distinct(tasks), 3)))
		}
	}
	if len(parts) == 0 {
		return ""
	}
	slices.Sort(parts)
	return "attempts lost: " + strings.Join(parts, ", ")
}
