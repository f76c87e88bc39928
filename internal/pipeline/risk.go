package pipeline

import (
	"regexp"
	"slices"
	"sync"

	"crewctl.dev/crewctl/api/v1alpha1"
	"crewctl.dev/crewctl/internal/routing"
)

// largeChange is the number of files past which a change is risky by its size alone.
const largeChange = 20

type riskPatterns struct{ wordStart, sensitive, securityReview, codeReview *regexp.Regexp }

var patterns = sync.OnceValue(func() riskPatterns {
	const review = `(review|audit)(s|ed|er|ers|ing)?\b`
	return riskPatterns{
		wordStart: regexp.MustCompile(`([a-z])([A-Z])`),
		// Whole words only: an author is not auth.
		sensitive: regexp.MustCompile(`(?i)(^|[^a-z])(o?auth([nz]|enticat[a-z]*|ori[sz][a-z]*)?|(en|de|b)?crypt(o[a-z]*|ion|ed)?|ciphers?|secrets?|` +
			`credentials?|passwords?|passwd|jwt|login)($|[^a-z])|(^|/)\.env($|\.)|\.(pem|key|p12|pfx)$`),
		securityReview: regexp.MustCompile(`(?i)\bsecurity[ -]` + review + `|\b` + review + `[^.\n]{0,40}\bfor (security|vulnerabilities)\b`),
		codeReview:     regexp.MustCompile(`(?i)\b(code|peer|quality|api|performance)[ -]review(s|ed|er|ers)?\b`),
	}
})

// sensitivePath reports whether a path looks like one of authentication, cryptography or secrets.
func sensitivePath(path string) bool {
	return patterns().sensitive.MatchString(patterns().wordStart.ReplaceAllString(path, "$1-$2"))
}

// noteCalls copies to the status what calls for a reviewer, so that deleting a finished Task dismisses none.
func (p *pass) noteCalls() {
	status, risky := p.status, p.risky()
	for _, task := range p.Tasks {
		done := p.statusOf(task)
		if !task.InRun(status.RunID) || done.Phase != v1alpha1.TaskComplete {
			continue
		}
		needs := done.Answer.Needs
		// A review that ran as work, and objected, has to be satisfied by the result.
		if last := done.LastAttempt(); task.IsWork() && last != nil && done.Answer.Objects() {
			needs = append(slices.Clip(needs), last.Role)
		}
		for _, role := range needs {
			if !slices.Contains(status.Needs, role) {
				status.Needs = append(status.Needs, role)
			}
		}
		for _, path := range done.Changed {
			if !risky && !slices.Contains(status.Changed, path) {
				status.Changed = append(status.Changed, path)
				risky = p.risky()
			}
		}
	}
}

// risky reports whether the work that has landed is large, or touches a sensitive path.
func (p *pass) risky() bool {
	return len(p.status.Changed) > largeChange || slices.ContainsFunc(p.status.Changed, sensitivePath)
}

// extraReviewers returns the roles that judge the result beside the verifier.
func (p *pass) extraReviewers(risky bool) []string {
	wanted := map[string]bool{
		routing.SecurityReviewer: risky || patterns().securityReview.MatchString(p.status.Goal),
		// An architect is called for when the architecture changes.
		routing.CodeReviewer: risky || patterns().codeReview.MatchString(p.status.Goal) || p.asked(routing.Architect),
	}
	for _, slot := range p.status.Routing.Exec {
		wanted[slot.Role] = wanted[slot.Role] || routing.Reviews(slot.Role)
	}
	// The critic that an answer calls for is the prd stage's. One that objected as work is heard again here.
	wanted[routing.Critic] = wanted[routing.Critic] || slices.ContainsFunc(p.work, func(task *v1alpha1.Task) bool {
		last := p.statusOf(task).LastAttempt()
		return last != nil && last.Role == routing.Critic && task.Status.Answer.Objects()
	})
	return slices.DeleteFunc([]string{routing.SecurityReviewer, routing.CodeReviewer, routing.TestEngineer, routing.Critic}, func(role string) bool {
		return !wanted[role] && (role == routing.Critic || !p.asked(role))
	})
}
