// Package routing decides which provider and model run a role.
package routing

import (
	"fmt"
	"maps"
	"slices"

	"crewctl.dev/crewctl/api/v1alpha1"
	"crewctl.dev/crewctl/internal/text"
)

// The roles, by their canonical names.
const (
	Analyst            = "analyst"
	Architect          = "architect"
	CodeReviewer       = "code-reviewer"
	CodeSimplifier     = "code-simplifier"
	Critic             = "critic"
	Debugger           = "debugger"
	Designer           = "designer"
	DocumentSpecialist = "document-specialist"
	Executor           = "executor"
	Explore            = "explore"
	Orchestrator       = "orchestrator"
	Planner            = "planner"
	SecurityReviewer   = "security-reviewer"
	TestEngineer       = "test-engineer"
	Verifier           = "verifier"
	Writer             = "writer"
)

var roleTiers = map[string]v1alpha1.Tier{
	Planner: v1alpha1.TierHigh, Analyst: v1alpha1.TierHigh, Architect: v1alpha1.TierHigh, Critic: v1alpha1.TierHigh,
	CodeReviewer: v1alpha1.TierHigh, CodeSimplifier: v1alpha1.TierHigh,

	Executor: v1alpha1.TierMedium, Debugger: v1alpha1.TierMedium, Designer: v1alpha1.TierMedium,
	TestEngineer: v1alpha1.TierMedium, Verifier: v1alpha1.TierMedium, SecurityReviewer: v1alpha1.TierMedium,
	DocumentSpecialist: v1alpha1.TierMedium,

	Explore: v1alpha1.TierLow, Writer: v1alpha1.TierLow,

	Orchestrator: inherit,
}

var aliases = map[string]string{
	"reviewer": CodeReviewer, "quality-reviewer": CodeReviewer, "api-reviewer": CodeReviewer,
	"performance-reviewer": CodeReviewer, "quality-strategist": CodeReviewer,
	"harsh-critic": Critic, "build-fixer": Debugger, "deep-executor": Executor, "tdd-guide": TestEngineer,
	"researcher": DocumentSpecialist, "dependency-expert": DocumentSpecialist, "vision": DocumentSpecialist,
}

// Roles returns the canonical names of all roles, sorted.
func Roles() []string { return slices.Sorted(maps.Keys(roleTiers)) }

// Canonical returns the role that a name or alias stands for. No name means executor.
func Canonical(name string) (string, error) {
	if name == "" {
		return Executor, nil
	}
	if _, known := roleTiers[name]; known {
		return name, nil
	}
	if role, known := aliases[name]; known {
		return role, nil
	}
	nearest := text.Nearest(name, slices.AppendSeq(Roles(), maps.Keys(aliases)))
	return "", fmt.Errorf("unknown role %q; did you mean %q?", text.Head(name, 100), nearest)
}

// Reviews reports whether a role only ever judges work, and so may not write whatever its task says.
func Reviews(role string) bool {
	return role == Verifier || role == CodeReviewer || role == SecurityReviewer || role == Critic
}
