package starter

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"
	"unicode"

	"sigs.k8s.io/yaml"

	"crewctl.dev/crewctl/api/v1alpha1"
	"crewctl.dev/crewctl/internal/text"
)

// maxSlug leaves room in a team's 63 characters for a hash and a suffix.
const maxSlug = 40

// Name returns a team's name for a goal. Where the slug loses words, a hash keeps goals apart.
func Name(goal string) string {
	slug := text.Slug(goal, maxSlug)
	foreign := strings.ContainsFunc(goal, func(r rune) bool {
		return r > unicode.MaxASCII && unicode.In(r, unicode.Letter, unicode.Number, unicode.Symbol) && text.Slug(string(r), maxSlug) == ""
	})
	if slug == "" || foreign || len(text.Slug(goal, 2*maxSlug)) > maxSlug {
		return cmp.Or(slug, "team") + "-" + text.Hash(goal)
	}
	return slug
}

const file = `# Run this with: crewctl run -f team.yaml
apiVersion: crewctl.dev/v1alpha1
kind: Team
metadata:
  name: %s
spec:
  # What to achieve. A planner splits it into tasks. With no goal and no tasks, the team waits.
  goal: %s

  # Or give the tasks yourself, and nothing is planned.
  # tasks:
  #   - name: api
  #     description: Add GET /health.
  #   - name: docs
  #     description: Document GET /health.
  #     blockedBy: [api]

  # Run once in each new worktree, which holds only what is committed.
  setup:%s

  # These must pass on the result. They run code that agents wrote. With none, a result is "reviewed only".
  checks:%s

  # The team pauses when either is spent. Providers that report no cost are bound by the duration alone.
  budget:
    usd: %v
    duration: %s

  # How many agents work at once. The default is as many as the tasks allow, at most 5.
  # workers: 3

  # Pause after the plan, until "crewctl approve".
  # stage: plan

  # Commands that agents may run, beside the checks and those that only read.
  %s
  #   allow: ["git log"]
%s`

// File returns a commented manifest of a spec from Spec, which may also have a goal, routing, maxWorkers and timeouts.
func File(name string, spec v1alpha1.TeamSpec) (string, error) {
	// Go's quoting of valid UTF-8 is also YAML's.
	list := func(items []string) string {
		lines := ""
		for _, item := range items {
			lines += "\n    - " + strconv.Quote(item)
		}
		return cmp.Or(lines, " []")
	}
	// The agent stands by itself, so that the comment below it can be taken into use.
	agent, err := underSpec(v1alpha1.TeamSpec{Routing: v1alpha1.Routing{Agent: spec.Agent}})
	if err != nil {
		return "", err
	}
	rest := v1alpha1.TeamSpec{Routing: spec.Routing, MaxWorkers: spec.MaxWorkers, Timeouts: spec.Timeouts}
	rest.Agent = v1alpha1.Route{}
	settings, err := underSpec(rest)
	if settings != "" {
		settings = "\n  # From oh-my-claudecode's settings, which are not read when this file is run.\n  " + settings + "\n"
	}
	return fmt.Sprintf(file, strconv.Quote(name), strconv.Quote(spec.Goal), list(spec.Setup), list(spec.Checks),
		*spec.Budget.USD, spec.Budget.Duration, cmp.Or(agent, "# agent:"), settings), err
}

// underSpec returns the fields that are set as YAML, with all lines but the first indented to stand under "spec:".
func underSpec(spec v1alpha1.TeamSpec) (string, error) {
	data, err := yaml.Marshal(spec)
	fields := strings.TrimSpace(string(data))
	if fields == "{}" {
		return "", err
	}
	return strings.ReplaceAll(fields, "\n", "\n  "), err
}
