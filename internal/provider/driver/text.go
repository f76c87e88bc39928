package driver

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strings"
)

// maxLine bounds the memory that one line of a program's output takes. The largest lines hold an image that
// a tool has read.
const maxLine = 8 << 20

// The most that a transcript shows of a tool call or a stray line, and of a tool's result.
const maxShown, maxResultShown = 1000, 600

// LogLine writes a line of the program's output that is no event.
func (r Request) LogLine(line []byte) { r.Logf("%s", r.Shorten(string(line), maxShown)) }

// LogTool writes a tool call.
func (r Request) LogTool(name, subject string) { r.Logf("> %s %s", name, r.Shorten(subject, maxShown)) }

// LogToolResult writes the start of a tool's result.
func (r Request) LogToolResult(text string, failed bool) {
	if text = r.Shorten(text, maxResultShown); failed {
		text = "error: " + text
	}
	if text != "" {
		r.Logf("  %s", strings.ReplaceAll(text, "\n", "\n  "))
	}
}

// Logf writes one line of the transcript.
func (r Request) Logf(format string, args ...any) {
	_, _ = fmt.Fprintf(r.Log, format+"\n", args...)
}

// Shorten cuts text to about limit bytes. It masks secrets first, since a cut one would not be recognised.
func (r Request) Shorten(text string, limit int) string {
	text = strings.TrimSpace(r.Secrets.Mask(text))
	if len(text) > limit {
		text = text[:limit] + "…"
	}
	return strings.ToValidUTF8(text, "")
}

// IsObject reports whether data is one JSON object.
func IsObject(data []byte) bool {
	return bytes.HasPrefix(bytes.TrimSpace(data), []byte("{")) && json.Valid(data)
}

// lineWriter hands on whole lines, and drops those longer than maxLine.
type lineWriter struct {
	line     func([]byte)
	tooLong  func()
	buffer   []byte
	dropping bool
}

func (w *lineWriter) Write(p []byte) (int, error) {
	for piece := range bytes.Lines(p) {
		if !w.dropping && len(w.buffer)+len(piece) > maxLine {
			w.buffer, w.dropping = nil, true
			w.tooLong()
		}
		if !w.dropping {
			w.buffer = append(w.buffer, piece...)
		}
		if piece[len(piece)-1] == '\n' {
			w.flush()
		}
	}
	return len(p), nil
}

func (w *lineWriter) flush() {
	if line := bytes.TrimSpace(w.buffer); len(line) > 0 {
		w.line(line)
	}
	w.buffer, w.dropping = w.buffer[:0], false
}

type writerFunc func([]byte)

func (f writerFunc) Write(p []byte) (int, error) {
	f(p)
	return len(p), nil
}
