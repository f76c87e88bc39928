package driver

import (
	"fmt"
	"os"
	"strings"
)

const maxInstructionFile = 128 << 10

// Instructions returns those of the named instruction files that the repository has, as part of a prompt. It is
// for a program that would not read them itself. A link that leaves the worktree is not followed.
func (r Request) Instructions(names ...string) string {
	root, err := os.OpenRoot(r.Dir)
	if err != nil {
		return ""
	}
	defer func() { _ = root.Close() }()

	var text strings.Builder
	seen := map[string]bool{}
	for _, name := range names {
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
	if text.Len() == 0 {
		return ""
	}
	return "\n\n# The repository's instructions\n\nFollow these. Read any file that they import as @path, and the " +
		"instruction files of a directory that you work in." + r.Secrets.Mask(text.String())
}
