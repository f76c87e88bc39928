package provider

import (
	"fmt"
	"path/filepath"

	"crewctl.dev/crewctl/api/v1alpha1"
	"crewctl.dev/crewctl/internal/routing"
)

// CheckAhead checks the providers of calls before any worktree exists. A program in the repository has to wait for one.
func CheckAhead(snapshot *v1alpha1.Routing, calls []routing.Call, env []string) error {
	for _, call := range calls {
		route := routing.Resolve(snapshot, call)
		if len(route.Command) > 0 && !filepath.IsAbs(route.Command[0]) && filepath.Base(route.Command[0]) != route.Command[0] {
			continue
		}
		if err := Check(route, env, ""); err != nil {
			return fmt.Errorf("the %s cannot start: %w", call.Role, err)
		}
	}
	return nil
}
