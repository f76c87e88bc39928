package pipeline

import (
	"strings"

	"crewctl.dev/crewctl/api/v1alpha1"
	"crewctl.dev/crewctl/internal/routing"
	"crewctl.dev/crewctl/internal/text"
)

// architectsApproval returns ralph's last review, which comes after all the others have passed.
func (p *pass) architectsApproval(risky bool) *v1alpha1.Task {
	work := v1alpha1.Work{Role: routing.Architect, Subject: "Approve the result, or send it back", ReadOnly: true, Tier: v1alpha1.TierMedium}
	if risky || p.asked(routing.Architect) {
		work.Tier = v1alpha1.TierHigh
	}
	for _, review := range p.reviews() {
		if name := v1alpha1.ShortName(review); name != routing.Architect {
			work.BlockedBy = append(work.BlockedBy, name)
		}
	}
	task, _ := p.need(p.verifyPlace(), routing.Architect, work)
	return task
}

// persist turns a failure into a new iteration, for a team under ralph that has one left.
func (p *pass) persist(s state) state {
	if s.phase != v1alpha1.TeamFailed || p.spec.Ralph == nil {
		return s
	}
	// The advice at the end of the message is for a failure that stands.
	cause := s.message[:max(0, strings.LastIndex(s.message, "; "))]
	switch {
	case p.status.Iteration >= p.spec.Ralph.MaxIterations:
		return failed(v1alpha1.ReasonIterationsExhausted, "no verified result after %s: %s; %s allows one more",
			text.Count(p.status.Iteration, "iteration"), cause, p.command("retry"))
	case len(p.busy) > 0:
		return running(v1alpha1.ReasonProgressing, "waiting for the running tasks before the next iteration")
	}
	if !p.status.StageDone {
		p.leaveHandoff(v1alpha1.Handoff{Remaining: []string{cause}})
	}
	p.status.Iteration++
	p.status.Round++
	p.status.FixLoops = 0
	p.enter(v1alpha1.StagePlan)
	return running(v1alpha1.ReasonProgressing, "starting iteration %d", p.status.Iteration)
}
