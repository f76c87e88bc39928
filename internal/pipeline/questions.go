package pipeline

import (
	"fmt"
	"slices"
	"strings"

	"crewctl.dev/crewctl/api/v1alpha1"
	"crewctl.dev/crewctl/internal/mail"
	"crewctl.dev/crewctl/internal/routing"
	"crewctl.dev/crewctl/internal/text"
)

// mostShown bounds the open questions in a status.
const mostShown = 20

// answerQuestions has the lead answer what workers ask, up to the team's bound. What it cannot answer is listed for a
// person. No task waits for either.
func (p *pass) answerQuestions() {
	messages := mail.InOrder(p.Messages, p.status.RunID)
	asked := 0
	for _, task := range p.byName {
		if task.IsQuestion() {
			asked++
		}
	}
	answers := slices.DeleteFunc(slices.Clone(messages), func(m *v1alpha1.Message) bool {
		return m.Spec.ReplyTo == "" && !mail.FromAbove(m)
	})
	p.status.Questions = nil
	for _, question := range messages {
		if question.Spec.To != v1alpha1.Lead || mail.FromAbove(question) {
			continue
		}
		name := "question-" + text.Hash(string(question.UID))
		at := place{origin: v1alpha1.OriginPipeline, stage: v1alpha1.StageExec}
		task := p.find(at, name)
		if slices.ContainsFunc(answers, func(m *v1alpha1.Message) bool { return mail.Answers(m, question) }) {
			if task != nil && task.Status.Phase == v1alpha1.TaskPending {
				p.DeleteTasks = append(p.DeleteTasks, task)
			}
			continue
		}
		if task == nil && p.spec.MaxQuestions != nil && asked < int(*p.spec.MaxQuestions) && !p.complete() {
			task, _ = p.need(at, name, p.questionWork(question))
			task.Annotations = map[string]string{v1alpha1.AnnotationQuestion: question.Name}
			asked++
		}
		switch {
		case task != nil && (p.phase(task) == v1alpha1.TaskPending || p.phase(task) == v1alpha1.TaskRunning):
			p.forLead = append(p.forLead, question)
		case task != nil && p.phase(task) == v1alpha1.TaskComplete && strings.TrimSpace(task.Status.Answer.Guidance) != "":
			reply := mail.New(p.Team, v1alpha1.Lead, question.Spec.From, task.Status.Answer.Guidance, p.Now)
			reply.Name, reply.GenerateName, reply.Spec.ReplyTo = task.Name, "", question.Name
			p.CreateMessages = append(p.CreateMessages, reply)
		default:
			p.showQuestions(question)
		}
	}
}

func (p *pass) showQuestions(questions ...*v1alpha1.Message) {
	for _, question := range questions[:min(len(questions), mostShown-len(p.status.Questions))] {
		p.status.Questions = append(p.status.Questions, v1alpha1.Question{
			Message: question.Name, From: question.Spec.From, Text: text.Head(question.Spec.Body, 1000),
		})
	}
}

func (p *pass) questionWork(question *v1alpha1.Message) v1alpha1.Work {
	who := question.Spec.From
	for _, task := range p.Tasks {
		if task.Status.Phase == v1alpha1.TaskRunning && task.Status.Worker == question.Spec.From {
			who = fmt.Sprintf("%s, which is working on task %s,", who, v1alpha1.ShortName(task))
			break
		}
	}
	return v1alpha1.Work{
		Role: routing.Orchestrator, ReadOnly: true, Subject: who + " asks:", Description: question.Spec.Body,
	}
}

// staffLead gives the lead a Worker of its own, beside those that the team counts: whoever asks is holding one. It
// also runs the pipeline's tasks for a team whose only workers are external.
func (p *pass) staffLead(hosted int) {
	external := false
	var lead *v1alpha1.Worker
	for _, worker := range p.Workers {
		external = external || worker.Spec.External
		if worker.IsLead() {
			lead = worker
		}
	}
	switch {
	case len(p.forLead) == 0 && (!external || hosted > 0):
	case lead == nil:
		p.createWorker(v1alpha1.Lead)
	case lead.Spec.Shutdown != nil && lead.Stopped() && lead.InService():
		p.updateWorker(lead, func(w *v1alpha1.Worker) { w.Spec.Shutdown = nil })
	}
}
