package home

import (
	"errors"
	"io"
	"os"
	"strings"
)

const (
	maxLogBytes   = 1 << 20
	maxCauseBytes = 4 << 10
)

// OpenLog opens the server's log for appending.
func (h Home) OpenLog() (*os.File, error) {
	return os.OpenFile(h.path(logName), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
}

// TrimLog empties a log that has outgrown its limit, and keeps its end in
// server.log.1. The file stays in place because the server holds it open.
func (h Home) TrimLog() error {
	info, err := os.Stat(h.path(logName))
	if err != nil || info.Size() <= maxLogBytes {
		return err
	}
	end, err := h.readLog(info.Size()-maxLogBytes, maxLogBytes)
	if err != nil {
		return err
	}
	return errors.Join(h.replace(logName+".1", end), os.Truncate(h.path(logName), 0))
}

func (h Home) readLog(offset, limit int64) ([]byte, error) {
	file, err := os.Open(h.path(logName))
	if err != nil {
		return nil, err
	}
	defer file.Close() //nolint:errcheck // Only read.
	return io.ReadAll(io.NewSectionReader(file, offset, limit))
}

// loggedSince returns the start of what was logged after offset.
func (h Home) loggedSince(offset int64) string {
	text, err := h.readLog(offset, maxCauseBytes)
	if err != nil {
		return err.Error()
	}
	return strings.TrimSpace(string(text))
}
