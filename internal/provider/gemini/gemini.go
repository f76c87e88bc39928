// Package gemini is the provider that runs Google's Gemini CLI.
//
// It talks to `gemini --acp`. Unlike the headless mode, that asks before each edit and command, runs in a folder
// that it does not trust, takes a prompt as plain text, and can edit build files such as go.mod.
package gemini

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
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
		WorkerNote: "Make the changes now: nobody will agree to a plan first. Edit files with your file tools, not " +
			"through the shell. Do not repeat a call that changed nothing, as repeated calls end your run.",
	}
}

// Prepare sends all that is long or private over stdin.
func (Adapter) Prepare(_ context.Context, request driver.Request) (driver.Launch, error) {
	home := homeOf(request.Env)
	env, err := home.environment(request.Env)
	if err != nil {
		return driver.Launch{}, err
	}
	permit := request.Permit()
	policyFile := filepath.Join(request.Scratch, "gemini-policy.toml")
	if strings.Contains(policyFile, ",") {
		return driver.Launch{}, fmt.Errorf("gemini cannot read %s, as it splits the path at commas: use a state directory with none", policyFile)
	}
	if err := os.WriteFile(policyFile, []byte(rules(permit)), 0o600); err != nil {
		return driver.Launch{}, err
	}
	// A policy that is named replaces the user's, so that is named too.
	args := []string{"--acp", "--approval-mode=default", "--extensions=none", "--policy=" + policyFile, "--policy=" + home.path("policies")}
	if request.Route.Model != "" {
		args = append(args, "--model="+request.Route.Model)
	}

	s := &stream{request: request, permit: permit, meter: newMeter(home), open: map[string]bool{}}
	s.debugFile, s.debug = filepath.Join(request.Scratch, "gemini-debug.log"), driver.NewTail(s.diagnose)
	if err := os.WriteFile(s.debugFile, nil, 0o600); err != nil {
		return driver.Launch{}, err
	}
	return driver.Launch{
		Args: args, Env: append(env, "GEMINI_DEBUG_LOG_FILE="+s.debugFile), Converses: true,
		Input: driver.RPCCall("initialize", object{"protocolVersion": 1, "clientCapabilities": object{}}),
		Parse: s.parse, ParseStderr: s.parseStderr, Poll: s.poll, Conclude: s.conclude,
	}, nil
}

// rules takes tools away. Plan mode is one of them, since leaving it would let every edit and command through.
func rules(permit driver.Permit) string {
	const rule = "[[rule]]\ntoolName = [\"%s\"]\ndecision = %q\npriority = %d\n\n"
	denied := []string{"invoke_agent", "enter_plan_mode", "exit_plan_mode", "mcp_*"}
	if !permit.Full {
		denied = append(denied, "web_fetch", "google_web_search")
	}
	if !permit.ReadOnly {
		return fmt.Sprintf(rule, strings.Join(denied, `", "`), "deny", 999)
	}
	// What the user always allows must not reach a read-only role.
	return fmt.Sprintf(rule, strings.Join(append(denied, "write_file", "replace"), `", "`), "deny", 999) +
		fmt.Sprintf(rule, "run_shell_command", "ask_user", 998)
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
		// Gemini CLI reads no instruction file in a folder that is untrusted.
		text += request.Instructions("GEMINI.md", "AGENTS.md", "CLAUDE.md")
	}
	return text + "\n\n" + request.Prompt
}
