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
