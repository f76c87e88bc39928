package pipeline

import (
	"fmt"
	"slices"
	"strings"

	"crewctl.dev/crewctl/api/v1alpha1"
	"crewctl.dev/crewctl/internal/globs"
	"crewctl.dev/crewctl/internal/routing"
	"crewctl.dev/crewctl/internal/text"
)

const (
	// manyFiles is the number of files past which findings are taken to share a cause, and go to one strong agent.
	manyFiles      = 5
	maxDescription = 60 << 10
)

func (p *pass) fix() step {
	tasks := p.fixTasks()
	if !p.needAll(place{v1alpha1.OriginFix, v1alpha1.StageFix, p.status.Round}, tasks) {
		return waitIn(running(v1alpha1.ReasonProgressing, "making the fix tasks"))
	}
	return step{next: v1alpha1.StageExec, handoff: func() v1alpha1.Handoff {
		var handoff v1alpha1.Handoff
		for _, task := range tasks {
			handoff.Decided = append(handoff.Decided, fmt.Sprintf("%s goes to the %s", task.Name, task.Role))
			handoff.Remaining = append(handoff.Remaining, task.Subject)
		}
		return handoff
	}}
}

// fixTasks turns what this round of verify found into work.
func (p *pass) fixTasks() []v1alpha1.NamedTask {
	name := fmt.Sprintf("fix-%d", p.status.FixLoops)
	if checks := p.failedChecks(); checks != nil {
		return []v1alpha1.NamedTask{{Name: name, Work: v1alpha1.Work{
			Role: routing.Debugger, Subject: "Make the checks pass",
			Description: "The team's work is merged, and a check fails on it. Find the cause and fix it.\n\n" +
				checks.Status.LastAttempt().Message,
		}}}
	}
	var files []string
	notes := map[string][]string{}
	note := func(file, line string) {
		if _, seen := notes[file]; !seen {
			files = append(files, file)
		}
		notes[file] = append(notes[file], "- "+line)
	}
	for _, review := range p.dissenters() {
		who, findings := v1alpha1.ShortName(review), review.Status.Answer.Findings
		if len(findings) == 0 {
			note("", fmt.Sprintf("%s answered %s: %s", who, review.Status.Answer.Verdict, review.Status.Summary))
		}
		for _, finding := range findings {
			// Where something grave was found, small matters in other files do not get an agent of their own.
			_, visited := notes[finding.File]
			if finding.Severity.Blocks() || !findings[0].Severity.Blocks() || visited {
				note(finding.File, fmt.Sprintf("%s (%s)", describeFinding(finding), who))
			}
		}
	}
	// A finding with no file may touch any, so it cannot be worked on beside the others.
	if len(files) > 1 && (len(files) > manyFiles || slices.Contains(files, "")) {
		var all []string
		for _, file := range files {
			all = append(all, notes[file]...)
		}
		task := findingsTask(name, "", all)
		if len(files) > manyFiles {
			task.Tier = v1alpha1.TierHigh
		}
		return []v1alpha1.NamedTask{task}
	}
	tasks := make([]v1alpha1.NamedTask, len(files))
	for i, file := range files {
		if tasks[i] = findingsTask(name, file, notes[file]); len(files) > 1 {
			tasks[i].Name = fmt.Sprintf("%s-%d", name, i+1)
		}
	}
	return tasks
}

func findingsTask(name, file string, notes []string) v1alpha1.NamedTask {
	task := v1alpha1.NamedTask{Name: name, Work: v1alpha1.Work{
		Role: routing.Executor, Subject: "Fix the review's findings",
		Description: text.Head("The review of the team's work found these faults. Fix each at its cause. "+
			"If one is mistaken, leave that code and say why in your summary.\n\n"+strings.Join(notes, "\n"), maxDescription),
	}}
	if pattern := globs.Literal(file); file != "" && len(pattern) <= 1024 && globs.Check(pattern) == nil {
		task.Subject, task.Files = text.Line(task.Subject+" in "+file, 200), []string{pattern}
	}
	return task
}
