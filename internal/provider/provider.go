// Package provider runs one agent call on any provider.
//
// Each provider is an adapter in a package of its own, and package driver does what they share. To add one,
// implement driver.Adapter and list it in adapterFor.
package provider

import (
	"context"

	"crewctl.dev/crewctl/api/v1alpha1"
	"crewctl.dev/crewctl/internal/provider/claude"
	"crewctl.dev/crewctl/internal/provider/driver"
)

type (
	// Request is one agent call.
	Request = driver.Request
	// Timeouts are the watchdog's limits.
	Timeouts = driver.Timeouts
	// Steering is a message for an agent that is at work.
	Steering = driver.Steering
	// Tools is the MCP server that has the team's tools.
	Tools = driver.Tools
	// Result is how a call ended.
	Result = driver.Result
	// Cause is a kind of failure.
	Cause = driver.Cause
	// Report is what Inspect found.
	Report = driver.Report
)

// The kinds of failure.
const (
	CauseLogin           = driver.CauseLogin
	CauseRateLimit       = driver.CauseRateLimit
	CauseUsageLimit      = driver.CauseUsageLimit
	CauseContextOverflow = driver.CauseContextOverflow
	CauseOutage          = driver.CauseOutage
	CauseTask            = driver.CauseTask
)

// Inspect finds a route's program, asks for its version and tries its sandbox. It calls no model, and gives each
// of the two at most 20 seconds. A relative program is relative to the current directory.
func Inspect(ctx context.Context, route v1alpha1.RoleRoute, env []string) Report {
	adapter, err := adapterFor(route.Provider)
	if err != nil {
		return Report{Err: err}
	}
	return driver.Inspect(ctx, adapter, route, env)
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
// be replaced by other users, or if its adapter would refuse even a read-only call in dir. It starts no process. A
// relative program is relative to dir, which is empty before there is a worktree.
func Check(route v1alpha1.RoleRoute, env []string, dir string) error {
	adapter, err := adapterFor(route.Provider)
	if err != nil {
		return err
	}
	_, err = driver.Admit(adapter, Request{Route: route, Env: env, Dir: dir, ReadOnly: true})
	return err
}

// ReadsResultFile reports whether the provider's agent answers by writing the file $CREWCTL_RESULT.
func ReadsResultFile(provider v1alpha1.Provider) bool { return describe(provider).ReadsResultFile }

// Steerable reports whether Run reads a Request's Steer for this provider.
func Steerable(provider v1alpha1.Provider) bool { return describe(provider).Steerable }

// TakesTools reports whether the provider's agent gets a Request's Tools over MCP. Any other runs `crewctl api`.
func TakesTools(provider v1alpha1.Provider) bool { return describe(provider).TakesTools }

func describe(provider v1alpha1.Provider) driver.Description {
	adapter, err := adapterFor(provider)
	if err != nil {
		return driver.Description{}
	}
	return adapter.Describe(v1alpha1.RoleRoute{})
}

// Tidy removes what an agent's program, as opposed to the agent, leaves in a worktree when it is killed. Run
// does this itself. Call it before saving the work of a call whose runner died.
func Tidy(dir string) { claude.RemoveMountPoints(dir) }
