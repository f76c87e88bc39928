// Package gemini is the provider that runs Google's Gemini CLI.
//
// It talks to `gemini --acp`. Unlike the headless mode, that asks before each edit and command, runs in a folder
// that it does not trust, takes a prompt as plain text, and can edit build files such as go.mod.
package gemini

import (
	"context"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"crewctl.dev/crewctl/api/v1alpha1"
	"crewctl.dev/crewctl/internal/provider/driver"
)

const name = "gemini"

type object = driver.Object

// Adapter implements driver.Adapter.
type Adapter struct{}

// Describe names the gemini program.
func (Adapter) Describe(v1alpha1.RoleRoute) driver.Description {
	return driver.Description{
		Program:       name,
		Remedy:        "install it with npm install -g @google/gemini-cli, or choose another provider",
		AnswersInText: true,
		TakesTools:    true,
		WorkerNote: "Make the changes now: nobody will agree to a plan first. Edit files with your file tools, not " +
			"through the shell. Do not repeat a call that changed nothing, as repeated calls end your run.",
	}
}

// Prepare sends all that is long or private over stdin.
func (Adapter) Prepare(_ context.Context, request driver.Request) (driver.Launch, error) {
	permit := request.Permit()
	if request.Tools != nil {
		if file := obstacle(request); file != "" {
			request.Logf("[gemini: the team's tools are in the shell, since with MCP it would also load %s]", file)
			permit.Allow = request.Tools.Allow(permit.Allow)
			request.Tools, request.System = nil, request.System+toolsByShell
		}
	}
	trusted := request.Tools != nil
	home := homeOf(request.Env)
	env, err := home.environment(request.Env, trusted)
	if err != nil {
		return driver.Launch{}, err
	}
	policyFile := filepath.Join(request.Scratch, "gemini-policy.toml")
	if strings.Contains(policyFile, ",") {
		return driver.Launch{}, fmt.Errorf("gemini cannot read %s, as it splits the path at commas: set XDG_STATE_HOME to a folder with none", policyFile)
	}
	if err := os.WriteFile(policyFile, []byte(rules(permit, trusted)), 0o600); err != nil {
		return driver.Launch{}, err
	}
	// A policy that is named replaces the user's, so that is named too.
	args := []string{"--acp", "--approval-mode=default", "--extensions=none", "--policy=" + policyFile, "--policy=" + home.path("policies")}
	toolsName := driver.ToolsName(slices.Collect(maps.Keys(home.settings().MCPServers)))
	if trusted {
		args = append(args, "--allowed-mcp-server-names="+toolsName)
	}
	if request.Route.Model != "" {
		args = append(args, "--model="+request.Route.Model)
	}

	s := &stream{request: request, permit: permit, toolsName: toolsName, meter: newMeter(home), open: map[string]bool{}}
	s.debugLines = driver.LineWriter(s.diagnose)
	if s.debug, err = newDebugLog(filepath.Join(request.Scratch, "gemini-debug.log")); err != nil {
		return driver.Launch{}, err
	}
	return driver.Launch{
		Args: args, Env: append(request.Tools.Environment(env), "GEMINI_DEBUG_LOG_FILE="+s.debug.path), Converses: true,
		Input: driver.RPCCall("initialize", object{"protocolVersion": 1, "clientCapabilities": object{}}),
		Parse: s.parse, ParseStderr: s.parseStderr, Poll: s.poll, Conclude: s.conclude,
	}, nil
}

// rules takes tools away. Plan mode is one of them, since leaving it would let every edit and command through.
func rules(permit driver.Permit, withTools bool) (text string) {
	const rule = "[[rule]]\ntoolName = [\"%s\"]\ndecision = %q\npriority = %d\n\n"
	denied := []string{"invoke_agent", "enter_plan_mode", "exit_plan_mode"}
	if withTools {
		// Over ACP no rule matches one server by its name. The others are kept from starting.
		text = fmt.Sprintf(rule, "mcp_*", "allow", 999)
	} else {
		denied = append(denied, "mcp_*")
	}
	if !permit.Full {
		denied = append(denied, "web_fetch", "google_web_search")
	}
	if permit.ReadOnly {
		// What the user always allows must not reach a read-only role.
		denied = append(denied, "write_file", "replace")
		text += fmt.Sprintf(rule, "run_shell_command", "ask_user", 998)
	}
	return text + fmt.Sprintf(rule, strings.Join(denied, `", "`), "deny", 999)
}

// prompt has the role in it, as Gemini CLI can only replace its system prompt. It starts with a heading, so that
// nothing in it is a slash command.
func prompt(request driver.Request, permit driver.Permit) string {
	text := "# Your instructions\n\n" + request.System
	if !permit.Full {
		text += "\n\n# Commands\n\nNobody is here to approve a command. You may run read-only commands, git's among them." +
			driver.ExplainCommands(permit.Checks, permit.Allow) + "\n\nAny other is reported as cancelled by the user: go on without it."
	}
	if request.Resume == "" {
		files := []string{"GEMINI.md", "AGENTS.md", "CLAUDE.md"}
		if request.Tools != nil {
			files = files[1:] // In a folder that it trusts, Gemini CLI reads its own.
		}
		text += request.Instructions(files...)
	}
	return text + "\n\n" + request.Prompt
}
