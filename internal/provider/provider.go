// Package provider runs one agent call on any provider.
//
// Each provider is an adapter in a package of its own, and package driver does what they share. To add one,
// implement driver.Adapter and list it in adapterFor.
package provider

import (
	"context"
	"fmt"

	"crewctl.dev/crewctl/api/v1alpha1"
	"crewctl.dev/crewctl/internal/provider/claude"
	"crewctl.dev/crewctl/internal/provider/command"
	"crewctl.dev/crewctl/internal/provider/driver"
)

type (
	// Request is one agent call.
	Request = driver.Request
	// Timeouts are the watchdog's limits.
	Timeouts = driver.Timeouts
	// Result is how a call ended.
	Result = driver.Result
)

func adapterFor(provider v1alpha1.Provider) (driver.Adapter, error) {
	switch provider {
	case v1alpha1.ProviderClaude:
		return claude.Adapter{}, nil
	case v1alpha1.ProviderCommand:
		return command.Adapter{}, nil
	default:
		return nil, fmt.Errorf("unknown provider %q", provider)
	}
}

// Run makes the call. When it returns, every process that the agent started is gone.
func Run(ctx context.Context, request Request) Result {
	adapter, err := adapterFor(request.Route.Provider)
	if err != nil {
		return Result{Outcome: v1alpha1.OutcomeProviderUnavailable, Message: err.Error()}
	}
	return driver.Run(ctx, adapter, request)
}

// Check returns an error if the route's program is missing, is found through a relative PATH entry, or can
// be replaced by other users. It starts no process. A relative program is relative to dir.
func Check(route v1alpha1.RoleRoute, env []string, dir string) error {
	adapter, err := adapterFor(route.Provider)
	if err != nil {
		return err
	}
	_, err = driver.Locate(adapter, route, env, dir)
	return err
}

// ReadsResultFile reports whether the provider's agent answers by writing the file $CREWCTL_RESULT.
func ReadsResultFile(provider v1alpha1.Provider) bool {
	adapter, err := adapterFor(provider)
	return err == nil && adapter.Describe(v1alpha1.RoleRoute{}).ReadsResultFile
}

// Tidy removes what an agent's program, as opposed to the agent, leaves in a worktree when it is killed. Run
// does this itself. Call it before saving the work of a call whose runner died.
func Tidy(dir string) { claude.RemoveMountPoints(dir) }
