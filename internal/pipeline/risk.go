package pipeline

import (
	"regexp"
	"slices"
	"sync"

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

// risky reports whether the work that has landed is large, or touches a sensitive path.
func (p *pass) risky() bool {
	changed := map[string]bool{}
	for _, task := range p.work {
		for _, path := range p.statusOf(task).Changed {
			if changed[path] = true; len(changed) > largeChange || sensitivePath(path) {
				return true
			}
		}
	}
	return false
}

// extraReviewers returns the roles that judge the result beside the verifier.
func (p *pass) extraReviewers(risky bool) []string {
	wanted := map[string]bool{
		routing.SecurityReviewer: risky || patterns().securityReview.MatchString(p.status.Goal),
		// An architect is called for when the architecture changes.
		routing.CodeReviewer: risky || patterns().codeReview.MatchString(p.status.Goal) || p.asked(routing.Architect),
	}
	return slices.DeleteFunc([]string{routing.SecurityReviewer, routing.CodeReviewer, routing.TestEngineer}, func(role string) bool {
		return !wanted[role] && !p.asked(role)
	})
}
