// Package claude is the provider that runs Claude Code.
package claude

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/google/uuid"

	"crewctl.dev/crewctl/api/v1alpha1"
	"crewctl.dev/crewctl/internal/provider/driver"
)

// Adapter implements driver.Adapter.
type Adapter struct{}

// Describe names the claude program.
func (Adapter) Describe(v1alpha1.RoleRoute) driver.Description {
	return driver.Description{
		Program:   "claude",
		Remedy:    "install it with npm install -g @anthropic-ai/claude-code, or choose another provider",
		Steerable: true, TakesTools: true,
	}
}

// Prepare puts all that is long or private in files or on stdin.
func (Adapter) Prepare(ctx context.Context, request driver.Request) (driver.Launch, error) {
	if uuid.Validate(request.Resume) != nil {
		request.Resume = ""
	}
	policy := policyFor(ctx, request)
	settingsFile := filepath.Join(request.Scratch, "claude-settings.json")
	systemFile := filepath.Join(request.Scratch, "claude-system.md")
	system := request.System + policy.explain() + instructions(request)
	handshake, err := initialize(request)
	err = errors.Join(err,
		os.WriteFile(settingsFile, []byte(jsonLine(policy.settings(request.Env))), 0o600),
		os.WriteFile(systemFile, []byte(system), 0o600))
	if err != nil {
		return driver.Launch{}, err
	}

	args := []string{
		"--print", "--verbose", "--input-format=stream-json", "--output-format=stream-json",
		"--include-partial-messages", // A long answer is then a sign of life while it is written.
		"--permission-mode=" + policy.mode(), "--permission-prompt-tool=stdio",
		"--tools=" + strings.Join(policy.tools(), ","),
		"--setting-sources=user", "--strict-mcp-config", "--disable-slash-commands",
		"--settings", settingsFile, "--append-system-prompt-file", systemFile,
	}
	if request.Tools != nil {
		args = append(args, "--mcp-config="+strings.TrimSpace(jsonLine(servers(request.Tools))))
	}
	if request.Route.Model != "" {
		args = append(args, "--model="+request.Route.Model)
	}
	if request.Route.Agent != "" {
		args = append(args, "--agent="+request.Route.Agent)
	}
	if request.Resume != "" {
		args = append(args, "--resume="+request.Resume)
	}
	if request.BudgetUSD > 0 {
		args = append(args, "--max-budget-usd="+strconv.FormatFloat(request.BudgetUSD, 'f', -1, 64))
	}

	stream := newStream(request, policy)
	return driver.Launch{
		Args: args, Env: request.Tools.Environment(environment(request.Env)),
		// Claude Code expands @file and /command in a message's last block only.
		Input:     handshake + jsonLine(userMessage(request.Prompt, "Begin.")),
		Nudge:     jsonLine(userMessage(driver.NudgeText)),
		Interrupt: controlRequest(object{"subtype": "interrupt", "cancel_queued": true}),
		Steer:     stream.steer,
		Parse:     stream.parse,
		Conclude: func(ending driver.Ending) driver.Conclusion {
			if policy.sandboxed {
				RemoveMountPoints(request.Dir)
			}
			return stream.conclude(ending)
		},
	}, nil
}

// servers names the token's variable, which Claude Code expands. alwaysLoad makes the first model call wait for the
// tools, for at most five seconds.
func servers(tools *driver.Tools) object {
	return object{"mcpServers": object{driver.ToolsServer: object{
		"type": "http", "url": tools.URL, "headers": object{"Authorization": "Bearer ${" + driver.ToolsTokenEnv + "}"},
		"timeout": driver.ToolsTimeout.Milliseconds(), "alwaysLoad": true,
	}}}
}

// environment drops what ties a process to a parent Claude Code session. Logins and settings stay.
func environment(env []string) []string {
	inherited := []string{
		"CLAUDECODE=", "CLAUDE_PID=", "CLAUDE_EFFORT=", "CLAUDE_PROJECT_DIR=", "CLAUDE_ENV_FILE=", "CLAUDE_PLUGIN_",
		"CLAUDE_CODE_SESSION_", "CLAUDE_CODE_CHILD_SESSION=", "CLAUDE_CODE_ENTRYPOINT=", "CLAUDE_CODE_EXECPATH=",
		"CLAUDE_CODE_MESSAGING_", "CLAUDE_CODE_SSE_PORT=", "CLAUDE_CODE_TASK_LIST_ID=",
		"CLAUDE_CODE_EXPERIMENTAL_AGENT_TEAMS=", "CLAUDE_AGENT_SDK_",
	}
	env = slices.DeleteFunc(slices.Clone(env), func(variable string) bool {
		return slices.ContainsFunc(inherited, func(prefix string) bool { return strings.HasPrefix(variable, prefix) })
	})
	// A background task would hold the process past its result, and all worktrees would share one memory.
	return append(env, "CLAUDE_CODE_DISABLE_BACKGROUND_TASKS=1", "CLAUDE_CODE_DISABLE_AUTO_MEMORY=1")
}

type object = map[string]any

func jsonLine(value object) string {
	data, _ := json.Marshal(value) // It is given only plain values and parsed JSON.
	return string(data) + "\n"
}

func userMessage(texts ...string) object {
	var blocks []object
	for _, text := range texts {
		if strings.TrimSpace(text) != "" {
			blocks = append(blocks, object{"type": "text", "text": text})
		}
	}
	return object{"type": "user", "message": object{"role": "user", "content": blocks}}
}

func controlRequest(request object) string {
	return jsonLine(object{"type": "control_request", "request_id": request["subtype"], "request": request})
}

func initialize(call driver.Request) (string, error) {
	request := object{"subtype": "initialize"}
	if call.Steer != nil {
		request["hooks"] = object{pauseEvent: []object{{"hookCallbackIds": []string{pauseHook}}}}
	}
	if len(call.Schema) > 0 {
		var keywords map[string]json.RawMessage
		if err := json.Unmarshal(call.Schema, &keywords); err != nil {
			return "", fmt.Errorf("the answer's schema: %w", err)
		}
		delete(keywords, "$schema") // Claude Code refuses a schema that names a draft newer than its own.
		request["jsonSchema"] = keywords
	}
	return controlRequest(request), nil
}
