package gemini

import (
	"os"
	"path/filepath"

	"crewctl.dev/crewctl/internal/proc"
	"crewctl.dev/crewctl/internal/provider/driver"
)

// Gemini CLI connects to MCP servers only in a folder that it trusts, and there it also obeys the folder's settings. So
// a worktree is trusted only if it has none. In any other, the agent reaches the team's tools from its shell.

const toolsByShell = "\n\n# The team's tools\n\nThe " + driver.ToolsServer + " MCP tools are not on offer in this repository. Use `" +
	driver.ToolsCommand + "` in the shell in their place: `" + driver.ToolsCommand + " --help` says how."

// obstacle returns a file that trust would make Gemini CLI load, and that is not the user's own. It is empty if there
// is none.
func obstacle(request driver.Request) string {
	if !request.Permit().Holds("GEMINI.md") {
		return filepath.Join(request.Dir, "GEMINI.md")
	}
	dir, err := filepath.EvalSymlinks(request.Dir)
	if err != nil {
		return request.Dir
	}
	home, _ := filepath.EvalSymlinks(proc.Getenv(request.Env, "HOME")) // Without one, the search goes up to the root.
	names := []string{
		".env", ".gemini/.env",
		".gemini/settings.json", ".gemini/policies", ".gemini/agents", ".gemini/skills", ".gemini/commands", ".agents/skills",
	}
	for {
		for _, name := range names {
			if _, err := os.Lstat(filepath.Join(dir, name)); !os.IsNotExist(err) {
				return filepath.Join(dir, name)
			}
		}
		parent := filepath.Dir(dir)
		if parent == dir || parent == home {
			return ""
		}
		dir, names = parent, names[:2] // It looks further up for variables alone.
	}
}

// servers returns the MCP servers of a session. Gemini CLI gives a call ten minutes.
func servers(name string, tools *driver.Tools) []object {
	if tools == nil {
		return []object{}
	}
	return []object{{
		"type": "http", "name": name, "url": tools.URL,
		"headers": []object{{"name": "Authorization", "value": "Bearer " + tools.Token}},
	}}
}
