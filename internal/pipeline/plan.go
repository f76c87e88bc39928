package pipeline

import (
	"fmt"

	"crewctl.dev/crewctl/api/v1alpha1"
	"crewctl.dev/crewctl/internal/routing"
	"crewctl.dev/crewctl/internal/text"
)

func (p *pass) plan() step {
	explore := p.call(routing.Explore, routing.Explore, "Map the code that the goal concerns")
	if wait, done := p.await("exploring the repository", explore); !done {
		return waitIn(wait)
	}
	advisers := []*v1alpha1.Task{explore}
	if asks(explore, routing.Analyst) {
		advisers = append(advisers, p.call(routing.Analyst, routing.Analyst, "Settle what the goal leaves unclear", explore))
	}
	if asks(explore, routing.Architect) {
		advisers = append(advisers, p.call(routing.Architect, routing.Architect, "Draw the boundaries of the change", explore))
	}
	if wait, done := p.await("analysing the goal", advisers...); !done {
		return waitIn(wait)
	}
	planner := p.call(routing.Planner, routing.Planner, "Split the goal into tasks", advisers...)
	if wait, done := p.await("planning", planner); !done {
		return waitIn(wait)
	}
	planned := planner.Status.Answer.Tasks
	if !p.needAll(place{v1alpha1.OriginPlan, v1alpha1.StageExec, p.status.Round}, planned) {
		return waitIn(running(v1alpha1.ReasonProgressing, "planning"))
	}
	return step{next: v1alpha1.StagePRD, handoff: func() v1alpha1.Handoff {
		own := v1alpha1.Handoff{Decided: []string{fmt.Sprintf("%s: %s", text.Count(len(planned), "task"), text.List(names(planned), 12))}}
		for _, task := range planned {
			own.Files = append(own.Files, task.Files...)
		}
		return p.gather(own, append([]*v1alpha1.Task{planner}, advisers...))
	}}
}

func (p *pass) prd() step {
	analyst := p.call(routing.Analyst, routing.Analyst, "Write the acceptance criteria")
	if wait, done := p.await("writing the acceptance criteria", analyst); !done {
		return waitIn(wait)
	}
	voices := []*v1alpha1.Task{analyst}
	if p.asked(routing.Critic) {
		critic := p.call(routing.Critic, routing.Critic, "Challenge the scope and the criteria", analyst)
		if wait, done := p.await("reviewing the acceptance criteria", critic); !done {
			return waitIn(wait)
		}
		voices = []*v1alpha1.Task{analyst, critic}
		if !critic.Status.Answer.Approves() {
			revision := p.call("analyst-2", routing.Analyst, "Revise the acceptance criteria after the critic's findings", analyst, critic)
			if wait, done := p.await("revising the acceptance criteria", revision); !done {
				return waitIn(wait)
			}
			voices = []*v1alpha1.Task{revision, critic}
		}
	}
	p.status.Acceptance = voices[0].Status.Answer.Acceptance
	return step{next: v1alpha1.StageExec, handoff: func() v1alpha1.Handoff { return p.gather(v1alpha1.Handoff{}, voices) }}
}

func names(tasks []v1alpha1.NamedTask) []string {
	list := make([]string, len(tasks))
	for i := range tasks {
		list[i] = tasks[i].Name
	}
	return list
}
