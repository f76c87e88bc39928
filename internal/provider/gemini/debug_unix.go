//go:build unix

package gemini

import (
	"io"
	"os"
	"syscall"
)

// debugLog is a named pipe, so that the secrets in Gemini CLI's debug log never lie on disk.
type debugLog struct {
	path string
	pipe *os.File
}

func newDebugLog(path string) (debugLog, error) {
	if err := os.RemoveAll(path); err != nil {
		return debugLog{}, err
	}
	if err := syscall.Mkfifo(path, 0o600); err != nil {
		return debugLog{}, &os.PathError{Op: "mkfifo", Path: path, Err: err}
	}
	pipe, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	return debugLog{path, pipe}, err
}

// drain copies what has been written, and does not wait for more as the file's own Read would.
func (d debugLog) drain(to io.Writer) {
	raw, err := d.pipe.SyscallConn()
	if err != nil {
		return
	}
	_ = raw.Control(func(fd uintptr) {
		buffer := make([]byte, 64<<10) // This is all that a pipe holds.
		if n, _ := syscall.Read(int(fd), buffer); n > 0 {
			_, _ = to.Write(buffer[:n])
		}
	})
}

func (d debugLog) close() {
	_ = d.pipe.Close()
	_ = os.Remove(d.path)
}
