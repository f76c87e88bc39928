package logfile

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"os"
	"time"
)

const followInterval = 100 * time.Millisecond

// Copy writes the log at path to w, and goes on with what is added for as long as follow, which may be nil,
// returns true. A log that does not exist is empty.
func Copy(ctx context.Context, w io.Writer, path string, follow func() bool) error {
	var position int64
	for {
		// Asking first means that the last pass sees all that was written before the answer changed.
		more := follow != nil && follow()
		var err error
		if position, err = copyFrom(w, path, position); err != nil || !more {
			return err
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(followInterval):
		}
	}
}

// copyFrom copies from a position in the output, which counts dropped bytes too, and returns the next one.
func copyFrom(w io.Writer, path string, position int64) (int64, error) {
	file, err := os.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		return position, nil
	} else if err != nil {
		return position, err
	}
	defer func() { _ = file.Close() }()

	if position < keptStart {
		n, err := io.Copy(w, io.NewSectionReader(file, position, keptStart-position))
		if position += n; err != nil || position < keptStart {
			return position, err
		}
	}
	gap := gapOf(file)
	resume := keptStart + gap.dropped
	if position < resume {
		if _, err := fmt.Fprintf(w, droppedFormat, resume-position); err != nil {
			return position, err
		}
		position = resume
	}
	n, err := io.Copy(w, io.NewSectionReader(file, gap.end+position-resume, math.MaxInt32))
	return position + n, err
}
