package pipeline

import (
	"fmt"
	"slices"
	"strings"

	"crewctl.dev/crewctl/api/v1alpha1"
	"crewctl.dev/crewctl/internal/text"
)

const handoffLine = 300

// gather adds what the agents of a stage reported to what crewctl knows of it.
func (p *pass) gather(handoff v1alpha1.Handoff, tasks []*v1alpha1.Task) v1alpha1.Handoff {
	var summaries []string
	for _, task := range tasks {
		status := p.statusOf(task)
		given := status.Answer.Handoff
		handoff.Decided = append(handoff.Decided, given.Decided...)
		handoff.Rejected = append(handoff.Rejected, given.Rejected...)
		handoff.Risks = append(handoff.Risks, given.Risks...)
		handoff.Files = append(append(handoff.Files, given.Files...), status.Changed...)
		handoff.Remaining = append(handoff.Remaining, given.Remaining...)
		if len(given.Decided) == 0 && status.Summary != "" {
			summaries = append(summaries, v1alpha1.ShortName(task)+": "+text.Head(status.Summary, handoffLine))
		}
	}
	handoff.Decided = append(handoff.Decided, summaries...)
	return handoff
}

func (p *pass) leaveHandoff(handoff v1alpha1.Handoff) {
	title := string(p.status.Stage)
	if p.status.Iteration > 1 {
		title += fmt.Sprintf(" (iteration %d)", p.status.Iteration)
	}
	if p.status.FixLoops > 0 {
		title += fmt.Sprintf(" (fix loop %d)", p.status.FixLoops)
	}
	p.status.Handoffs = append(lastOf(p.status.Handoffs), v1alpha1.StageHandoff{Stage: p.status.Stage, Text: renderHandoff(title, handoff)})
}

// renderHandoff writes at most 20 lines: a title, five headings and fourteen items.
func renderHandoff(title string, handoff v1alpha1.Handoff) string {
	var files []string
	if all := distinct(handoff.Files); len(all) > 0 {
		files = []string{text.List(all, 12)}
	}
	lines := []string{"## Handoff: " + title}
	for _, section := range []struct {
		heading string
		items   []string
		room    int
	}{
		{"Decided", handoff.Decided, 6}, {"Rejected", handoff.Rejected, 2}, {"Risks", handoff.Risks, 3},
		{"Files", files, 1}, {"Remaining", handoff.Remaining, 2},
	} {
		items := distinct(section.items)
		if len(items) == 0 {
			lines = append(lines, fmt.Sprintf("- **%s**: none", section.heading))
			continue
		}
		lines = append(lines, fmt.Sprintf("- **%s**:", section.heading))
		if len(items) > section.room {
			items = append(items[:section.room-1], strings.Join(items[section.room-1:min(len(items), section.room+20)], "; "))
		}
		for _, item := range items {
			lines = append(lines, "  - "+text.Line(item, 2*handoffLine))
		}
	}
	return strings.Join(lines, "\n")
}

func distinct(items []string) []string {
	seen := make(map[string]bool, len(items))
	return slices.DeleteFunc(slices.Clone(items), func(item string) bool {
		twice := seen[item]
		seen[item] = true
		return twice
	})
}
