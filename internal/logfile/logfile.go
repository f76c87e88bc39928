// Package logfile keeps an agent's output in one plain file of bounded size.
//
// A log that reaches its limit is replaced by its start, a line that counts the bytes dropped, and its end.
package logfile

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"unicode/utf8"
)

const (
	// MaxSize is the most that a log holds.
	MaxSize = 16 << 20
	// MaxTail is the most that Tail returns.
	MaxTail = 8 << 10

	keptStart = 1 << 20
	keptEnd   = 4 << 20
	chunkSize = 1 << 20

	droppedFormat = "\n[crewctl: %d bytes of output were dropped here]\n"
	lostFormat    = "\n[crewctl: %d bytes of output could not be written]\n"
)

// File is a log that is being written. It is safe for concurrent use.
type File struct {
	path string

	mu     sync.Mutex
	file   *os.File
	size   int64
	tail   []byte
	lost   int
	err    error
	closed bool
}

// Create returns a log that appends to path. The file and its directory are made at the first write.
func Create(path string) (*File, error) {
	if info, err := os.Stat(path); path == "" || err == nil && info.IsDir() {
		return nil, fmt.Errorf("%q cannot be a log file", path)
	}
	return &File{path: path}, nil
}

// Write always succeeds, so that a full disk does not fail the agent. Err tells whether output was lost.
func (f *File) Write(p []byte) (int, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.tail = append(f.tail, last(p, MaxTail)...)
	if len(f.tail) > 2*MaxTail {
		f.tail = append(f.tail[:0], last(f.tail, MaxTail)...)
	}
	for chunk := range slices.Chunk(p, chunkSize) {
		if f.lost > 0 {
			if _, err := f.store(fmt.Appendf(nil, lostFormat, f.lost)); err != nil {
				f.lost += len(chunk)
				continue
			}
		}
		n, err := f.store(chunk)
		if f.lost = len(chunk) - n; err != nil {
			f.err = err
		}
	}
	return len(p), nil
}

func last(p []byte, n int) []byte { return p[max(0, len(p)-n):] }

func (f *File) store(p []byte) (int, error) {
	if f.closed {
		return 0, os.ErrClosed
	}
	if err := f.open(); err != nil {
		return 0, err
	}
	if f.size+int64(len(p)) > MaxSize {
		if err := f.shorten(); err != nil {
			return 0, err
		}
	}
	n, err := f.file.Write(p)
	f.size += int64(n)
	return n, err
}

func (f *File) open() error {
	if f.file != nil {
		return nil
	}
	if err := os.MkdirAll(filepath.Dir(f.path), 0o700); err != nil {
		return err
	}
	file, err := os.OpenFile(f.path, os.O_RDWR|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	if f.size, err = file.Seek(0, io.SeekEnd); err != nil {
		return errors.Join(err, file.Close())
	}
	f.file = file
	return nil
}

// shorten renames a shorter copy over the log, so that a reader or a crash sees one or the other.
func (f *File) shorten() error {
	short, err := os.OpenFile(f.path+".tmp", os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	old := gapOf(f.file)
	_, err = io.Copy(short, io.MultiReader(
		io.NewSectionReader(f.file, 0, keptStart),
		strings.NewReader(fmt.Sprintf(droppedFormat, old.dropped+f.size-keptEnd-old.end)),
		io.NewSectionReader(f.file, f.size-keptEnd, keptEnd),
	))
	err = errors.Join(err, short.Close(), f.file.Close())
	f.file = nil
	if err == nil {
		err = os.Rename(short.Name(), f.path)
	}
	if err != nil {
		return errors.Join(err, os.Remove(short.Name()))
	}
	return f.open()
}

// gap describes what is missing from a log after its first keptStart bytes.
type gap struct {
	dropped int64
	// end is the offset in the file at which the output goes on.
	end int64
}

func gapOf(file io.ReaderAt) gap {
	var dropped int64
	_, err := fmt.Fscanf(io.NewSectionReader(file, keptStart, 2*int64(len(droppedFormat))), droppedFormat, &dropped)
	if err != nil || dropped <= 0 {
		return gap{end: keptStart}
	}
	return gap{dropped: dropped, end: keptStart + int64(len(fmt.Sprintf(droppedFormat, dropped)))}
}

// Tail returns the last n bytes written, at most MaxTail, as valid UTF-8. It does not need the disk.
func (f *File) Tail(n int) string {
	f.mu.Lock()
	defer f.mu.Unlock()
	tail := last(f.tail, min(max(n, 0), MaxTail))
	for len(tail) > 0 && !utf8.RuneStart(tail[0]) {
		tail = tail[1:]
	}
	return strings.ToValidUTF8(string(tail), "?")
}

// Err returns the latest reason for which output did not reach the disk.
func (f *File) Err() error {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.err
}

// Close closes the file. Like Write it always succeeds. Tail and Err still work afterwards.
func (f *File) Close() error {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.file != nil {
		f.err = errors.Join(f.err, f.file.Close())
	}
	f.file, f.closed = nil, true
	return nil
}
