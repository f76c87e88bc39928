// Package grok is the provider that runs xAI's Grok Build CLI.
package grok

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/google/uuid"
	"mvdan.cc/sh/v3/shell"

	"crewctl.dev/crewctl/api/v1alpha1"
	"crewctl.dev/crewctl/internal/provider/driver"
)

const name = "grok"

// Adapter implements driver.Adapter.
type Adapter struct{}

// Describe names the grok program. Its own schema flag would give up the stream of events.
func (Adapter) Describe(v1alpha1.RoleRoute) driver.Description {
	return driver.Description{
		Program:       "grok",
		Remedy:        "install it with npm install -g @xai-official/grok, or choose another provider",
		AnswersInText: true,
	}
}

// Sandbox implements driver.Sandboxer. Where grok cannot apply its sandbox it only warns, so nothing may rest on it.
func (Adapter) Sandbox(context.Context, driver.Request) string {
	return "not used; only listed commands run"
}

// Prepare puts the prompt in a file.
func (Adapter) Prepare(_ context.Context, request driver.Request) (driver.Launch, error) {
	promptFile := filepath.Join(request.Scratch, "grok-prompt.md")
	permissions, explanation := policy(request)
	// grok reads instruction files only in a trusted folder, where it would also run the repository's hooks.
	prompt := "# Your role\n\n" + request.System + explanation + request.Instructions("AGENTS.md", "CLAUDE.md") + "\n\n" + request.Prompt
	if err := os.WriteFile(promptFile, []byte(prompt), 0o600); err != nil {
		return driver.Launch{}, err
	}
	args := append([]string{
		"--prompt-file=" + promptFile, "--verbatim", "--output-format=streaming-json", "--no-auto-update", "--no-plan",
		"--no-subagents", "--disallowed-tools=Agent,search_tool,use_tool",
	}, permissions...)
	if request.Route.Model != "" {
		args = append(args, "--model="+request.Route.Model)
	}
	// grok names a session only at its end, which a launch that is stopped never reaches.
	s := &stream{request: request, session: request.Resume, commands: map[string]string{}}
	if uuid.Validate(s.session) == nil {
		args = append(args, "--resume="+s.session)
	} else {
		s.session = uuid.NewString()
		args = append(args, "--session-id="+s.session)
	}
	// Only its log tells of the requests that it retries, and of a rate limit's status.
	env := append(slices.Clone(request.Env), "RUST_LOG=error", "GROK_MEMORY=0")
	return driver.Launch{Args: args, Env: env, Parse: s.parse, ParseStderr: s.parseStderr, Conclude: s.conclude}, nil
}

// policy returns the flags that hold grok to a request's permissions, and what the model is told of them.
func policy(request driver.Request) (flags []string, explanation string) {
	const reading = "--tools=read_file,grep,list_dir,run_terminal_cmd"
	const writing = reading + ",search_replace,write,todo_write"
	var allow []string
	switch {
	case request.ReadOnly:
		flags = []string{reading, "--permission-mode=dontAsk", "--deny=Edit"}
	case request.Route.Permissions == v1alpha1.PermissionsFull:
		return []string{writing + ",web_search,web_fetch", "--always-approve"}, ""
	default:
		flags, allow = []string{writing, "--permission-mode=dontAsk", "--allow=Edit(./**)"}, request.Route.Allow
	}
	allow = request.Tools.Allow(allow)
	for _, line := range driver.Lines(request.Checks, allow) {
		flags = append(flags, "--allow=Bash("+exactly(line)+")")
	}
	for _, entry := range allow {
		flags = append(flags, "--allow=Bash("+exactly(entry)+" *)")
	}
	return flags, "\n\nOf commands, you may run those that only read, such as ls, cat, grep, git diff and git log. Any command " +
		"that is not named here ends your turn, so do not try one." + driver.ExplainCommands(request.Checks, allow)
}

// exactly returns a glob for one command. A plain rule would also match any longer command.
func exactly(line string) string {
	line = strings.TrimSpace(line)
	// Rules are compared with a command's words, without their quotes.
	if !strings.ContainsAny(line, "$`") {
		if words, err := shell.Fields(line, func(string) string { return "" }); err == nil {
			line = strings.Join(words, " ")
		}
	}
	var glob strings.Builder
	for i, r := range line {
		switch {
		case strings.ContainsRune(`,()\`, r) || i == 0 && strings.ContainsRune("!^]", r):
			glob.WriteByte('?') // These would end the rule, or its brackets.
		case i == 0 || strings.ContainsRune("*?[", r):
			glob.WriteString("[" + string(r) + "]")
		default:
			glob.WriteRune(r)
		}
	}
	return glob.String()
}
