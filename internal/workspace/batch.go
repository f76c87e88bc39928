package workspace

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"os/exec"
	"sync"
	"syscall"
)

// batch is a git process that stays to answer requests. Starting git costs more than most of what a task asks of it.
type batch struct {
	git  git
	args []string

	mu      sync.Mutex
	command *exec.Cmd
	in      io.WriteCloser
	out     *bufio.Reader
	stderr  bytes.Buffer
}

// errKilled marks a request whose process died by a signal, and so could not clean up.
var errKilled = errors.New("killed")

// ask sends a request and has read take the reply. After an error the next request gets a new process.
func (b *batch) ask(request string, read func(*bufio.Reader) error) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.command == nil {
		if err := b.start(); err != nil {
			return &gitError{subcommand: b.args[0], cause: err}
		}
	}
	_, err := io.WriteString(b.in, request)
	if err == nil {
		err = read(b.out)
	}
	if err == nil {
		return nil
	}
	if b.stop() {
		err = errKilled
	}
	return &gitError{b.args[0], b.stderr.String(), err}
}

func (b *batch) start() error {
	command := b.git.command(b.args...)
	b.stderr.Reset()
	command.Stderr = &b.stderr
	in, err := command.StdinPipe()
	if err != nil {
		return err
	}
	out, err := command.StdoutPipe()
	if err != nil {
		return err
	}
	if err := command.Start(); err != nil {
		return err
	}
	b.command, b.in, b.out = command, in, bufio.NewReader(out)
	return nil
}

func (b *batch) stop() (killed bool) {
	command := b.command
	b.command = nil
	_ = b.in.Close()
	_, _ = io.Copy(io.Discard, b.out)
	_ = command.Wait() // The request's own error, with stderr, says what went wrong.
	status, ok := command.ProcessState.Sys().(syscall.WaitStatus)
	return ok && status.Signaled()
}

func (b *batch) close() {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.command != nil {
		b.stop()
	}
}
