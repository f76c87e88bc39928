package mcp

import (
	"fmt"
	"strings"

	"crewctl.dev/crewctl/internal/text"
)

const (
	// maxLine is the size in bytes of the longest line of a log or of progress.
	maxLine = 2000
	// maxTail leaves room in an answer for the notes around a log.
	maxTail = maxOutput - 1000
)

// tail keeps the last lines of any amount of output, which the command line writes in whole lines.
type tail struct {
	limit int

	lines         []string
	size, dropped int
}

func (t *tail) Write(p []byte) (int, error) {
	for line := range strings.Lines(string(p)) {
		line = text.Head(strings.TrimSuffix(line, "\n"), maxLine) + "\n"
		t.lines, t.size = append(t.lines, line), t.size+len(line)
		for len(t.lines) > t.limit || t.size > maxTail {
			t.lines, t.size, t.dropped = t.lines[1:], t.size-len(t.lines[0]), t.dropped+1
		}
	}
	return len(p), nil
}

func (t *tail) String() string {
	kept := strings.Join(t.lines, "")
	if t.dropped == 0 {
		return kept
	}
	return fmt.Sprintf("[%s left out]\n%s", text.Count(t.dropped, "earlier line"), kept)
}
