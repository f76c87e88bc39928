package claude

import (
	"context"
	"slices"
	"strings"

	"crewctl.dev/crewctl/api/v1alpha1"
	"crewctl.dev/crewctl/internal/provider/driver"
)

// teamTools starts the name of each of the team's tools.
const teamTools = "mcp__" + driver.ToolsServer + "__"

// policy is what an agent may do. It is enforced in two steps: Claude Code's own rules let through what they
// can express, and it asks us about the rest. Its rules cannot express a line with a pipe, a loop or a
// redirection.
type policy struct {
	readOnly, full, sandboxed bool
	checks, allow             []string
}

func policyFor(ctx context.Context, request driver.Request) policy {
	if request.ReadOnly {
		return policy{readOnly: true, checks: request.Checks}
	}
	if request.Route.Permissions == v1alpha1.PermissionsFull {
		return policy{full: true}
	}
	return policy{checks: request.Checks, allow: request.Route.Allow, sandboxed: sandboxWorks(ctx, request)}
}

func (p policy) mode() string {
	if p.readOnly {
		return "manual"
	}
	return "acceptEdits"
}

// tools leaves out those that start sub-agents.
func (p policy) tools() []string {
	tools := []string{"Bash", "Read", "Glob", "Grep"}
	if !p.readOnly {
		tools = append(tools, "Edit", "Write", "NotebookEdit")
	}
	if p.full {
		tools = append(tools, "WebFetch", "WebSearch")
	}
	return tools
}

// lines are the shell lines that may run exactly as they are spelled.
func (p policy) lines() []string { return driver.Lines(p.checks, p.allow) }

// approves answers a request for permission that Claude Code's rules did not settle.
func (p policy) approves(tool, command string) bool {
	return p.full || strings.HasPrefix(tool, teamTools) || tool == "Bash" && slices.Contains(p.lines(), strings.TrimSpace(command))
}

// patterns are commands in Claude Code's notation, where * matches anything.
func (p policy) patterns() []string {
	patterns := slices.DeleteFunc(p.lines(), func(line string) bool { return strings.Contains(line, "*") })
	for _, entry := range p.allow {
		patterns = append(patterns, strings.TrimSpace(entry)+" *")
	}
	return patterns
}

func (p policy) settings(env []string) object {
	rules := []string{}
	escape := strings.NewReplacer(`\`, `\\`, `(`, `\(`, `)`, `\)`)
	for _, pattern := range p.patterns() {
		rules = append(rules, "Bash("+escape.Replace(pattern)+")")
	}
	if p.full {
		rules = p.tools()
	}
	sandbox := object{"enabled": false}
	if p.sandboxed {
		sandbox = object{
			"enabled": true, "failIfUnavailable": true, "autoAllowBashIfSandboxed": true,
			// The checks and allow need the caches and the network that they have when crewctl runs them.
			"excludedCommands": append([]string{}, p.patterns()...),
			"filesystem":       object{"allowWrite": driver.BuildCaches(env)},
			"network":          object{"allowLocalBinding": true},
		}
	}
	return object{"permissions": object{"allow": rules}, "sandbox": sandbox}
}

// explain tells the model its limits, so that it does not spend turns on finding them.
func (p policy) explain() string {
	if p.full {
		return ""
	}
	text := "\n\n# Commands\n\nNobody is here to approve a command. You may run read-only commands, git's among them."
	if p.sandboxed {
		text += " Other plain commands run in a sandbox that has no network and writes only to the working directory."
	}
	text += driver.ExplainCommands(p.checks, p.allow)
	if p.sandboxed && len(p.checks)+len(p.allow) > 0 {
		text += "\n\nIf the sandbox gets in the way of one of those, run it again with dangerouslyDisableSandbox."
	}
	return text
}
