// Package cursor is the provider that runs Cursor's CLI, cursor-agent.
package cursor

import (
	"context"
	"errors"
	"fmt"

	"github.com/google/uuid"

	"crewctl.dev/crewctl/api/v1alpha1"
	"crewctl.dev/crewctl/internal/provider/driver"
	"crewctl.dev/crewctl/internal/provider/guard"
)

const name = "cursor"

// Adapter implements driver.Adapter.
type Adapter struct{}

// Describe names the cursor-agent program.
func (Adapter) Describe(v1alpha1.RoleRoute) driver.Description {
	return driver.Description{
		Program:       "cursor-agent",
		Remedy:        "install it as https://cursor.com/docs/cli says, or choose another provider",
		AnswersInText: true,
	}
}

// Sandbox implements driver.Sandboxer.
func (Adapter) Sandbox(context.Context, driver.Request) string {
	return "none; a role that writes needs permissions: full"
}

// CheckWriter returns an error if a route on cursor may not run a role that writes.
func CheckWriter(route v1alpha1.RoleRoute) error {
	if route.Provider != v1alpha1.ProviderCursor || route.Permissions == v1alpha1.PermissionsFull {
		return nil
	}
	return errors.New("cursor-agent cannot edit files without also being free to run any command; " + guard.OptIn)
}

// Refuse implements driver.Refuser.
func (Adapter) Refuse(request driver.Request) error {
	if err := CheckWriter(request.Route); err != nil && !request.ReadOnly {
		return err
	}
	// A run needs --trust, which also switches on the repository's hooks.
	for _, file := range []string{".cursor/hooks.json", ".claude/settings.json"} {
		if request.Route.Permissions != v1alpha1.PermissionsFull && guard.Configures(request.Dir, file, "hooks") {
			return fmt.Errorf("cursor-agent would run the hooks in the repository's %s; %s", file, guard.OptIn)
		}
	}
	return nil
}

// Prepare puts the prompt on stdin.
func (Adapter) Prepare(_ context.Context, request driver.Request) (driver.Launch, error) {
	args := []string{"--print", "--output-format=stream-json", "--trust"}
	system := request.System + guard.NoSubagents
	if request.ReadOnly {
		args = append(args, "--mode=ask")
	} else {
		args = append(args, "--force", "--sandbox=disabled")
	}
	if request.Route.Model != "" {
		args = append(args, "--model="+request.Route.Model)
	}
	if uuid.Validate(request.Resume) == nil {
		args = append(args, "--resume="+request.Resume)
	}
	s := &stream{request: request}
	// The heading keeps a prompt that starts with a slash from being a command.
	input := "# Your role\n\n" + system + "\n\n" + request.Prompt
	return driver.Launch{Args: args, Env: request.Env, Input: input, Parse: s.parse, Conclude: s.conclude}, nil
}
