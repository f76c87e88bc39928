package claude

import (
	"fmt"
	"io/fs"
	"os"
	"strings"
)

const maxInstructionFile = 128 << 10

// instructions returns the repository's instruction files as part of a system prompt. Claude Code reads them
// itself only if it also loads the repository's settings, with their hooks. A link that leaves the worktree
// is not followed.
func instructions(dir string) string {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return ""
	}
	defer func() { _ = root.Close() }()

	var text strings.Builder
	seen := map[string]bool{}
	for _, name := range []string{"CLAUDE.md", ".claude/CLAUDE.md", "AGENTS.md"} {
		info, err := root.Stat(name)
		if err != nil || !info.Mode().IsRegular() {
			continue
		}
		if info.Size() > maxInstructionFile {
			fmt.Fprintf(&text, "\n\n## %s\n\nThis file is too long to show. Read it before you start.", name)
		} else if data, err := root.ReadFile(name); err == nil && !seen[string(data)] {
			seen[string(data)] = true
			fmt.Fprintf(&text, "\n\n## %s\n\n%s", name, data)
		}
	}
	if rules, _ := fs.Glob(root.FS(), ".claude/rules/*"); len(rules) > 0 {
		text.WriteString("\n\n## .claude/rules\n\nThis directory holds further rules. Read those that bear on your task.")
	}
	if text.Len() == 0 {
		return ""
	}
	return "\n\n# The repository's instructions\n\nFollow these. Read any file that they import as @path, and the " +
		"CLAUDE.md or AGENTS.md of a directory that you work in." + text.String()
}
