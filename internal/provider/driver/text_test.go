package driver

import (
	"io"
	"slices"
	"strings"
	"testing"

	"crewctl.dev/crewctl/internal/secret"
)

func TestOverlongLineIsSkippedInBoundedMemory(t *testing.T) {
	var lines []string
	w := &lineWriter{
		line:    func(line []byte) { lines = append(lines, string(line)) },
		tooLong: func() { lines = append(lines, "skipped") },
	}
	_, _ = io.WriteString(w, "o")
	_, _ = io.WriteString(w, "ne\r\n\n")
	piece := []byte(strings.Repeat("x", 1<<20))
	for range 100 {
		if _, _ = w.Write(piece); len(w.buffer) > maxLine {
			t.Fatalf("%d bytes are held", len(w.buffer))
		}
	}
	_, _ = io.WriteString(w, "x\ntwo")
	w.flush()
	if want := []string{"one", "skipped", "two"}; !slices.Equal(lines, want) {
		t.Errorf("got %.20q", lines)
	}
}

func TestShortenLeavesNoPartOfASecret(t *testing.T) {
	request := Request{Secrets: secret.FromEnviron([]string{"A_KEY=0123456789abcdef"})}
	if got := request.Shorten("key 0123456789abcdef", 11); got != "key [secret…" {
		t.Errorf("got %q", got)
	}
}
