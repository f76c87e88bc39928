package driver

import (
	"slices"
	"testing"
)

func TestSplittingShellLines(t *testing.T) {
	for _, c := range []struct {
		line           string
		steps, entries []string // nil is the whole line
	}{
		{`go vet ./... && go test ./...; make`, []string{"go vet ./...", "go test ./...", "make"}, []string{"go vet ./...", "go test ./...", "make"}},
		{`cd web && npm test | tail -5`, []string{"cd web", "npm test | tail -5"}, []string{"npm test"}},
		{`go build 2>&1 | head`, nil, []string{"go build"}},
		{`echo "a && b"`, nil, nil},
		{`make > out`, nil, nil},
		{"python3 <<END\nprint(1)\nEND", nil, nil},
		{`(cd web && make)`, nil, nil},
		{`> file`, nil, nil},
		{`echo "open`, nil, nil},
	} {
		for _, want := range []*[]string{&c.steps, &c.entries} {
			if *want == nil {
				*want = []string{c.line}
			}
		}
		if steps, entries := Steps(c.line), AllowEntries(c.line); !slices.Equal(steps, c.steps) || !slices.Equal(entries, c.entries) {
			t.Errorf("%s: steps %q, entries %q", c.line, steps, entries)
		}
	}
}
