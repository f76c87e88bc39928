package panes

import (
	"bytes"
	"context"
	"io"
	"sync"
)

// backlog is about how many bytes of a worker's output a new pane starts with.
const backlog = 64 << 10

// feed is the latest output of one worker. Writing never waits for a pane.
type feed struct {
	mu   sync.Mutex
	kept []byte
	// dropped counts the bytes before kept.
	dropped int
	// grown is closed at the next write.
	grown chan struct{}
}

func newFeed() *feed { return &feed{grown: make(chan struct{})} }

func (f *feed) Write(p []byte) (int, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.kept = append(f.kept, p...); len(f.kept) > 2*backlog {
		cut := len(f.kept) - backlog
		cut += bytes.IndexByte(f.kept[cut:len(f.kept)-1], '\n') + 1
		f.kept, f.dropped = bytes.Clone(f.kept[cut:]), f.dropped+cut
	}
	close(f.grown)
	f.grown = make(chan struct{})
	return len(p), nil
}

// copyTo writes what is kept and all that follows, until ctx ends or w fails. A slow w misses the oldest lines.
func (f *feed) copyTo(ctx context.Context, w io.Writer) {
	for position := 0; ; {
		f.mu.Lock()
		unread, grown := f.kept[max(0, position-f.dropped):], f.grown
		position = f.dropped + len(f.kept)
		f.mu.Unlock()
		if _, err := w.Write(unread); err != nil {
			return
		}
		select {
		case <-ctx.Done():
			return
		case <-grown:
		}
	}
}
