package claude

import (
	"os"
	"path/filepath"

	"crewctl.dev/crewctl/internal/provider/driver"
)

// instructions returns the repository's instruction files as part of a system prompt. Claude Code reads them
// itself only if it also loads the repository's settings, with their hooks.
func instructions(request driver.Request) string {
	text := request.Instructions("CLAUDE.md", ".claude/CLAUDE.md", "AGENTS.md")
	if rules, _ := os.ReadDir(filepath.Join(request.Dir, ".claude", "rules")); len(rules) > 0 {
		text += "\n\n## .claude/rules\n\nThis directory of the repository holds rules. Read those that bear on your task."
	}
	return text
}
