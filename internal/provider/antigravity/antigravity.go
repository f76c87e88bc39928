// Package antigravity is the provider that runs Google's Antigravity CLI, agy.
package antigravity

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/google/uuid"

	"crewctl.dev/crewctl/api/v1alpha1"
	"crewctl.dev/crewctl/internal/provider/driver"
	"crewctl.dev/crewctl/internal/provider/guard"
)

const name = "antigravity"

// Adapter implements driver.Adapter.
type Adapter struct{}

// Describe names the agy program.
func (Adapter) Describe(v1alpha1.RoleRoute) driver.Description {
	return driver.Description{
		Program:    "agy",
		Remedy:     "install it as https://antigravity.google/docs/cli/install says, or choose another provider",
		WorkerNote: "Nobody will approve a plan. Make the changes in the working directory, in this turn.",
	}
}

// Sandbox implements driver.Sandboxer.
func (Adapter) Sandbox(context.Context, driver.Request) string {
	return "asked for; it cannot be tried without a model"
}

type object = map[string]any

// Refuse implements driver.Refuser.
func (Adapter) Refuse(request driver.Request) error {
	full := request.Route.Permissions == v1alpha1.PermissionsFull
	for _, file := range [][2]string{{".agents/hooks.json", ""}, {".agents/mcp_config.json", "mcpServers"}, {".agents/plugins.json", ""}} {
		if !full && guard.Configures(request.Dir, file[0], file[1]) {
			return fmt.Errorf("agy would run the programs that the repository's %s names; %s", file[0], guard.OptIn)
		}
	}
	return nil
}

// Prepare puts the prompt on stdin, and the schema and permissions in files.
func (Adapter) Prepare(_ context.Context, request driver.Request) (driver.Launch, error) {
	full := request.Route.Permissions == v1alpha1.PermissionsFull
	// agy's own limit, of 5 minutes in some versions, must not come before the watchdog's.
	limit := 365 * 24 * time.Hour
	if request.Timeouts.Attempt > 0 {
		limit = request.Timeouts.Attempt + time.Minute
	}
	args := []string{"--input-format=stream-json", "--output-format=stream-json", "--disable-slash-commands", "--print-timeout=" + limit.String()}
	files := map[string][]byte{}
	addFile := func(flag, name string, content []byte) {
		path := filepath.Join(request.Scratch, name)
		args, files[path] = append(args, flag+"="+path), content
	}
	system, confined := request.System+guard.NoSubagents, request.ReadOnly || !full
	if confined {
		settings, explanation := policy(request)
		addFile("--settings", "agy-settings.json", encode(settings))
		system += explanation
	} else {
		args = append(args, "--dangerously-skip-permissions")
	}
	if len(request.Schema) > 0 {
		addFile("--json-schema", "agy-schema.json", request.Schema)
	}
	if request.Route.Model != "" {
		args = append(args, "--model="+request.Route.Model)
	}
	if uuid.Validate(request.Resume) == nil {
		args = append(args, "--conversation="+request.Resume)
	} else {
		request.Resume = ""
	}
	for path, content := range files {
		if err := os.WriteFile(path, content, 0o600); err != nil {
			return driver.Launch{}, err
		}
	}
	s := &stream{request: request, confined: confined}
	// The heading keeps a prompt that starts with a slash from being a command.
	message := object{"event": "user", "message": object{"content": "# Your role\n\n" + system + "\n\n" + request.Prompt}}
	return driver.Launch{Args: args, Env: request.Env, Input: string(encode(message)) + "\n", Parse: s.parse, Conclude: s.conclude}, nil
}

// policy returns settings for one session, and what the model is told of them. A denial outranks the user's own rules.
func policy(request driver.Request) (settings object, explanation string) {
	deny := []string{"mcp(*)", "execute_url(*)"}
	if request.ReadOnly {
		return object{"toolPermission": "request-review", "permissions": object{"deny": append(deny, "write_file(*)", "command(*)")}},
			"\n\nYou can read and search files. You cannot write files or run commands, and a try may end your turn."
	}
	request.Route.Allow = request.Tools.Allow(request.Route.Allow)
	allow := []string{}
	for _, line := range slices.Concat(driver.Lines(request.Checks, request.Route.Allow), []string{"git diff", "git log", "git show", "git status"}) {
		// A rule is a prefix of words, and these would make it a pattern.
		if !strings.Contains(line, "*") && !strings.HasPrefix(line, "regex:") {
			allow = append(allow, "command("+line+")")
		}
	}
	return object{
			"toolPermission": "proceed-in-sandbox", "enableTerminalSandbox": true, "allowNonWorkspaceAccess": false,
			"permissions": object{"allow": allow, "deny": deny},
		},
		"\n\nCommands run in a sandbox where there is one. Never ask to leave it: a request that needs approval ends your turn." +
			driver.ExplainCommands(request.Checks, request.Route.Allow)
}

func encode(value object) []byte {
	data, _ := json.Marshal(value) // It is given only strings, booleans and lists of strings.
	return data
}
