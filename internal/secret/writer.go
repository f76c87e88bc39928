package secret

import (
	"bytes"
	"io"
	"slices"
	"sync"
)

// chunkSize bounds how much of one write is worked on at a time.
const chunkSize = 64 << 10

// Writer returns a writer that masks what it passes to w, also where a secret is split across writes. It
// holds back only bytes that may be the start of a secret. Close writes those, and does not close w. It is
// safe for concurrent use.
func (s *Set) Writer(w io.Writer) io.WriteCloser { return &writer{set: s, to: w} }

type writer struct {
	set *Set
	to  io.Writer

	mu      sync.Mutex
	held    []byte
	covered int
	out     []byte
}

func (w *writer) Write(p []byte) (int, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.set.Empty() {
		return w.to.Write(p)
	}
	written := 0
	for chunk := range slices.Chunk(p, chunkSize) {
		w.held = append(w.held, chunk...)
		if err := w.release(w.set.undecided(w.held)); err != nil {
			return written, err
		}
		written += len(chunk)
	}
	return written, nil
}

func (w *writer) Close() error {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.release(len(w.held))
}

func (w *writer) release(limit int) error {
	w.out, w.covered = w.set.mask(w.out[:0], w.held, w.covered, limit)
	w.held = append(w.held[:0], w.held[limit:]...)
	if len(w.out) == 0 {
		return nil
	}
	_, err := w.to.Write(w.out)
	return err
}

// undecided returns where the longest end of data begins that more bytes could make into a secret.
func (s *Set) undecided(data []byte) int {
	first := len(data)
	for _, f := range s.forms {
		for start := max(0, len(data)-len(f.text)+1); start < first; start++ {
			if data[start] == f.text[0] && bytes.HasPrefix(f.text, data[start:]) {
				first = start
			}
		}
	}
	return first
}
