package codex

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"crewctl.dev/crewctl/internal/provider/driver"
)

// policy is what an agent may do. Codex asks about whatever would run outside its sandbox. Where there is no
// sandbox, it asks about every edit, and every command that it does not know to be read-only.
type policy struct {
	driver.Permit
	sandboxed bool
}

func (p policy) modes() (sandbox, approval string) {
	switch {
	case p.Full:
		return "danger-full-access", "on-request"
	case !p.sandboxed:
		return "danger-full-access", "untrusted"
	case p.ReadOnly:
		return "read-only", "on-request"
	}
	return "workspace-write", "on-request"
}

// thread returns the settings of the conversation. They are laid over the user's own, and are not saved.
func (p policy) thread(request driver.Request, userServers []string) object {
	// A worktree would inherit the trust that the user has given its repository, and run its hooks and servers.
	untrusted := object{"trust_level": "untrusted"}
	projects := object{request.Dir: untrusted}
	if resolved, err := filepath.EvalSymlinks(request.Dir); err == nil {
		projects[resolved] = untrusted
	}
	servers := object{}
	for _, server := range userServers {
		servers[server] = object{"enabled": false}
	}
	if tools := request.Tools; tools != nil {
		servers[driver.ToolsName(userServers)] = object{
			"url": tools.URL, "bearer_token_env_var": driver.ToolsTokenEnv, "default_tools_approval_mode": "approve",
			"tool_timeout_sec": driver.ToolsTimeout.Seconds(),
			"omit_tools_from":  []string{"deferred"}, // Otherwise the model would have to search for them.
		}
	}
	config := object{"projects": projects, "mcp_servers": servers}
	if !p.Full {
		config["web_search"] = "disabled"
	}
	if p.sandboxed && !p.ReadOnly {
		// The sandbox passes over a directory that does not exist.
		config["sandbox_workspace_write.writable_roots"] = slices.DeleteFunc(driver.BuildCaches(request.Env),
			func(dir string) bool { return os.MkdirAll(dir, 0o755) != nil })
	}
	sandbox, approval := p.modes()
	params := object{
		"cwd": request.Dir, "sandbox": sandbox, "approvalPolicy": approval, "approvalsReviewer": "user", "config": config,
		// Codex reads no instruction file in a project that is untrusted.
		"developerInstructions": request.System + p.explain() + request.Instructions("AGENTS.md", "AGENTS.override.md", "CLAUDE.md"),
	}
	if request.Route.Model != "" {
		params["model"] = request.Route.Model
	}
	return params
}

// explain tells the model its limits, so that it does not spend turns on finding them.
func (p policy) explain() string {
	if p.Full {
		return ""
	}
	text := "\n\n# Commands\n\nNobody is here to approve a command. You may run read-only commands, git's among them."
	if p.sandboxed && !p.ReadOnly {
		text += " Any other command may run in the sandbox."
	}
	text += driver.ExplainCommands(p.Checks, p.Allow)
	if p.sandboxed && len(p.Checks)+len(p.Allow) > 0 {
		text += "\n\nIf the sandbox gets in the way of one of those, run it again with require_escalated. That is " +
			"granted for those commands, and for no other."
	}
	return text
}

// shellLine takes a line out of the call of a shell in which Codex wraps it. The model can choose that shell, so
// another program's call is left whole.
func (p policy) shellLine(command string) string {
	words := driver.Words(command)
	if len(words) < 3 || !filepath.IsAbs(words[0]) || p.Holds(words[0]) {
		return command
	}
	shell := strings.TrimSuffix(filepath.Base(words[0]), ".exe")
	flags := strings.Join(words[1:len(words)-1], " ")
	if slices.Contains([]string{"sh", "bash", "zsh", "pwsh", "powershell"}, shell) &&
		slices.Contains([]string{"-c", "-lc", "-Command", "-NoProfile -Command"}, flags) {
		return words[len(words)-1]
	}
	return command
}
