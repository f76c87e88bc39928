package sim

import (
	"fmt"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"crewctl.dev/crewctl/api/v1alpha1"
	"crewctl.dev/crewctl/internal/answer"
	"crewctl.dev/crewctl/internal/lifecycle"
	"crewctl.dev/crewctl/internal/routing"
)

// result stands for git: the result branch of one run, and what really happened to its commits.
type result struct {
	tip               string
	landed            map[string]string
	fences            map[string]attemptID
	checked, approved map[string][]string
}

func (w *world) result(runID string) *result {
	if w.results[runID] == nil {
		w.results[runID] = &result{
			tip: "base", landed: map[string]string{}, fences: map[string]attemptID{},
			checked: map[string][]string{}, approved: map[string][]string{},
		}
	}
	return w.results[runID]
}

// The stages of an attempt.
const (
	unclaimed = iota
	working
	landing
)

type attempt struct {
	*machine
	id                      attemptID
	worker                  string
	task                    *v1alpha1.Task
	report                  lifecycle.Report
	stage                   int
	at                      time.Time
	interrupted, superseded bool
}

func (a *attempt) holdsTask() bool { return a.stage != unclaimed && a.report.Outcome == "" }

func (a *attempt) gitKey() string {
	if a.task.Origin() == v1alpha1.OriginObject {
		return string(a.task.UID)
	}
	return a.task.Name
}

func (a *attempt) end(outcome v1alpha1.Outcome) {
	a.w.count("attempt " + string(outcome))
	a.report.Outcome, a.report.Message = outcome, "it ended as "+string(outcome)
	a.report.AgentDone = a.report.AgentDone && (outcome == v1alpha1.OutcomeInterrupted || outcome == v1alpha1.OutcomeHostLost)
}

func (a *attempt) advance() {
	a.agents = slices.DeleteFunc(a.agents, func(other *attempt) bool { return other == a })
	switch git := a.w.result(a.id.runID); {
	case a.superseded || a.interrupted && a.stage != landing:
		a.end(v1alpha1.OutcomeInterrupted)
	case a.stage == unclaimed:
		a.begin(git)
	case a.stage == working:
		a.conclude(git)
	default:
		a.land(git)
	}
}

func (a *attempt) begin(git *result) {
	w, action := a.w, a.task.Action()
	git.fences[a.gitKey()] = a.id
	switch verified := a.task.Annotations[v1alpha1.AnnotationCommit]; {
	case action == v1alpha1.ActionPrepare || action == v1alpha1.ActionFinish:
		if a.report.Commit, a.report.Branch = git.tip, "crewctl/"+a.team; verified != "" && verified != git.tip {
			a.end(v1alpha1.OutcomeRejected)
		} else {
			a.end(v1alpha1.OutcomeSucceeded)
		}
	case git.landed[a.gitKey()] != "":
		a.report.Commit = git.landed[a.gitKey()]
		a.end(v1alpha1.OutcomeSucceeded)
	case a.report.AgentDone:
		a.stage = landing
	default:
		w.checkCall(a)
		a.stage, a.report.Commit, a.agents = working, git.tip, append(a.agents, a)
		a.at = w.now.Add(w.upTo(pick(w, 5*time.Millisecond, 300*time.Millisecond, 2*time.Second)))
	}
}

// conclude is the agent, or the checks, coming to an end.
func (a *attempt) conclude(git *result) {
	w := a.w
	if a.task.Action() == v1alpha1.ActionChecks {
		if w.fault(w.odds.rejection) {
			a.end(v1alpha1.OutcomeRejected)
		} else {
			git.checked[a.report.Commit] = a.task.Spec.Checks
			a.end(v1alpha1.OutcomeSucceeded)
		}
		return
	}
	a.report.Usage = v1alpha1.Usage{USD: new(0.1), Tokens: new(int64(100))}
	if !a.task.Spec.ReadOnly {
		a.report.Work = fmt.Sprint("work-", w.steps)
	}
	switch {
	case w.fault(w.odds.agentFails):
		a.end(pick(w, v1alpha1.OutcomeFailed, v1alpha1.OutcomeInvalidAnswer, v1alpha1.OutcomeSilent))
	case w.fault(w.odds.rateLimit):
		a.report.RetryAt = new(metav1.NewMicroTime(w.now.Add(w.upTo(5 * time.Second))))
		a.end(v1alpha1.OutcomeRateLimited)
	case w.fault(w.odds.providerDown):
		a.end(v1alpha1.OutcomeProviderUnavailable)
	default:
		a.report.Answer, a.report.AgentDone, a.stage = a.answer(), true, landing
		a.at = w.now.Add(w.upTo(20 * time.Millisecond))
		if a.report.Answer.Approves() {
			git.approved[a.report.Commit] = append(git.approved[a.report.Commit], v1alpha1.ShortName(a.task))
		}
	}
}

func (a *attempt) answer() (given v1alpha1.Answer) {
	w := a.w
	if w.fault(0.15) {
		given.Needs = []string{pick(w, routing.Analyst, routing.Architect, routing.Critic, routing.CodeReviewer, routing.SecurityReviewer)}
	}
	switch answer.For(&v1alpha1.Team{}, a.task, a.task.Status.LastAttempt().Role).Kind {
	case answer.Plan:
		given.Tasks = w.someTasks(1 + w.rng.IntN(5))
	case answer.Criteria:
		given.Acceptance = []string{"it works"}
	case answer.Review:
		if given.Verdict = v1alpha1.VerdictApprove; w.fault(w.odds.rejection / 2) {
			given.Verdict = pick(w, v1alpha1.VerdictApprove, v1alpha1.VerdictRevise)
			for range w.rng.IntN(3) {
				given.Findings = append(given.Findings, v1alpha1.Finding{Severity: v1alpha1.SeverityMajor, File: pick(w, "", "a.go", "b.go")})
			}
		}
	case answer.Ruling:
		given.Decision = pick(w, v1alpha1.DecisionRetry, v1alpha1.DecisionUnblock, v1alpha1.DecisionSkip, v1alpha1.DecisionFail)
	case answer.Report:
	}
	return given
}

func (a *attempt) land(git *result) {
	switch w := a.w; {
	case a.report.Work == "":
		a.end(v1alpha1.OutcomeSucceeded)
	case git.fences[a.gitKey()] != a.id:
		a.end(v1alpha1.OutcomeInterrupted)
	case w.fault(w.odds.agentFails / 3):
		a.report.Conflicts = []string{"shared.go"}
		a.end(v1alpha1.OutcomeConflict)
	default:
		git.tip = fmt.Sprint("commit-", w.steps)
		git.landed[a.gitKey()], a.report.Commit, a.report.Conflicts = git.tip, git.tip, nil
		a.end(v1alpha1.OutcomeSucceeded)
	}
}
