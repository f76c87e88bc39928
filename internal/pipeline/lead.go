package pipeline

import (
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"crewctl.dev/crewctl/api/v1alpha1"
	"crewctl.dev/crewctl/internal/routing"
	"crewctl.dev/crewctl/internal/text"
)

// consultLead asks the orchestrator, once, about each planned task that has no attempts left, and carries out what it
// decides. It reports whether a decision is still to come. A person's own tasks are for a person to decide on.
func (p *pass) consultLead() (deciding bool) {
	for _, task := range p.work {
		if task.Origin() != v1alpha1.OriginPlan || p.phase(task) != v1alpha1.TaskFailed || task.Annotations[v1alpha1.AnnotationDecision] != "" {
			continue
		}
		switch ruling := p.ruling(task); p.phase(ruling) {
		case v1alpha1.TaskComplete:
			p.carryOut(task, &ruling.Status.Answer)
		case v1alpha1.TaskFailed:
			p.carryOut(task, &v1alpha1.Answer{Decision: v1alpha1.DecisionFail})
		default:
		}
		deciding = true
	}
	return deciding
}

func (p *pass) ruling(about *v1alpha1.Task) *v1alpha1.Task {
	name := v1alpha1.ShortName(about)
	short := "decide-" + name
	if len(short) > 63 {
		short = short[:54] + "-" + text.Hash(name)
	}
	description := fmt.Sprintf("Task %s has no attempts left. It was to do this:\n\n%s\n", name, text.Head(about.Spec.Description, 16<<10))
	for _, attempt := range about.Status.Attempts[max(0, len(about.Status.Attempts)-3):] {
		description += fmt.Sprintf("\nAttempt %d ended with %s: %s\n", attempt.Number, attempt.Outcome, attempt.Message)
	}
	if dependents := p.dependentsOf(about); len(dependents) > 0 {
		var names []string
		for _, dependent := range dependents {
			names = append(names, v1alpha1.ShortName(dependent))
		}
		description += "\nThese tasks wait for it: " + text.List(names, 50)
	}
	task, existed := p.need(pipelinePlace(v1alpha1.StageExec, p.status.Round), short, v1alpha1.Work{
		Role: routing.Orchestrator, Subject: "Decide what becomes of the failed task " + name, ReadOnly: true,
		Description: text.Head(description, maxDescription),
	})
	if !existed {
		task.Annotations = map[string]string{v1alpha1.AnnotationAbout: about.Name}
	}
	return task
}

func (p *pass) dependentsOf(blocker *v1alpha1.Task) []*v1alpha1.Task {
	name := v1alpha1.ShortName(blocker)
	return slices.DeleteFunc(slices.Clone(p.work), func(task *v1alpha1.Task) bool {
		return task.Origin() != v1alpha1.OriginPlan || p.phase(task) != v1alpha1.TaskPending || !slices.Contains(task.Spec.BlockedBy, name)
	})
}

// carryOut edits tasks as a person would. The note on the failed task comes last, so that a crash repeats the rest.
func (p *pass) carryOut(task *v1alpha1.Task, ruling *v1alpha1.Answer) {
	if dependents := p.dependentsOf(task); ruling.Decision == v1alpha1.DecisionUnblock && len(dependents) > 0 {
		for _, dependent := range dependents {
			freed := dependent.DeepCopy()
			freed.Spec.BlockedBy = slices.DeleteFunc(freed.Spec.BlockedBy, func(name string) bool { return name == v1alpha1.ShortName(task) })
			p.UpdateTasks = append(p.UpdateTasks, Update[*v1alpha1.Task]{dependent, freed})
		}
		return
	}
	decided := task.DeepCopy()
	metav1.SetMetaDataAnnotation(&decided.ObjectMeta, v1alpha1.AnnotationDecision, string(ruling.Decision))
	if decided.Spec.Skip = ruling.Decision == v1alpha1.DecisionSkip; ruling.Decision == v1alpha1.DecisionRetry {
		decided.Spec.Retry++
		metav1.SetMetaDataAnnotation(&decided.ObjectMeta, v1alpha1.AnnotationGuidance, ruling.Guidance)
	}
	p.UpdateTasks = append(p.UpdateTasks, Update[*v1alpha1.Task]{task, decided})
}
