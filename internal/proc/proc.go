// Package proc runs programs so that nothing they start outlives them, and no other process is touched.
//
// A process is ended only on proof of ownership: a mark in its environment, or descent from a process that
// is owned. It is identified by its pid and its start time, never by name.
package proc

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"sync"
	"time"
)

// MarkVariable is the environment variable that holds a process's mark, such as "<runner>/<worker>/<n>".
const MarkVariable = "CREWCTL_OWNER"

// ErrForce, as the cause of a context's end, skips the wait between SIGTERM and SIGKILL.
var ErrForce = errors.New("stopped by force")

// Spec describes a program to run.
type Spec struct {
	// Argv is the program and its arguments. The program is found as LookPath says.
	Argv []string
	Dir  string
	// Env is the program's environment. Nil means the caller's.
	Env []string
	// Mark must differ between programs that run at the same time. Empty means a random one.
	Mark  string
	Stdin io.Reader
	// Stdout and Stderr may be the same writer, which then gets one write at a time.
	Stdout, Stderr io.Writer
}

// Exit is how a program ended.
type Exit struct {
	// Code is the exit code, or -1 if there is none.
	Code int
	// Signal names the signal that ended the program, such as "SIGKILL".
	Signal string
}

// Success reports whether the program exited with 0.
func (e Exit) Success() bool { return e == Exit{} }

func (e Exit) String() string {
	if e.Signal != "" {
		return "signal " + e.Signal
	}
	return fmt.Sprintf("exit code %d", e.Code)
}

// Process is a running program with everything that it starts.
type Process struct {
	mark    string
	leader  entry
	streams *streams

	terminate, kill func()
	done            chan struct{}

	// These are set before done is closed.
	exit    Exit
	stopped bool
	cpu     time.Duration
	err     error
}

// Run starts a program and waits for it.
func Run(ctx context.Context, spec Spec) (Exit, error) {
	if ctx.Err() != nil {
		return Exit{Code: -1}, context.Cause(ctx)
	}
	p, err := Start(spec)
	if err != nil {
		return Exit{Code: -1}, err
	}
	return p.Wait(ctx)
}

// Start starts a program in a session of its own.
func Start(spec Spec) (*Process, error) {
	if len(spec.Argv) == 0 {
		return nil, errors.New("no program to run")
	}
	if spec.Env == nil {
		spec.Env = os.Environ()
	}
	if spec.Mark == "" {
		spec.Mark = rand.Text()
	}
	path, err := LookPath(spec.Argv[0], spec.Env, spec.Dir)
	if err != nil {
		return nil, err
	}
	cmd := &exec.Cmd{Path: path, Args: spec.Argv, Dir: spec.Dir, SysProcAttr: attributes(spec.Argv)}
	cmd.Env = append(slices.Clone(spec.Env), MarkVariable+"="+spec.Mark)
	if filepath.IsAbs(spec.Dir) {
		cmd.Env = append(cmd.Env, "PWD="+spec.Dir)
	}
	streams, err := connect(cmd, spec)
	if err != nil {
		return nil, err
	}

	terminate, kill := make(chan struct{}), make(chan struct{})
	p := &Process{
		mark: spec.Mark, streams: streams, done: make(chan struct{}),
		terminate: sync.OnceFunc(func() { close(terminate) }),
		kill:      sync.OnceFunc(func() { close(kill) }),
	}
	err = p.enrol(func() error {
		if err := cmd.Start(); err != nil {
			return err
		}
		p.leader, _ = inspect(cmd.Process.Pid)
		p.leader.pid = cmd.Process.Pid
		return nil
	})
	streams.closeChildEnds()
	if err != nil {
		streams.finish()
		return nil, fmt.Errorf("starting %s: %w", spec.Argv[0], err)
	}
	go p.supervise(cmd, terminate, kill)
	return p, nil
}

func (p *Process) supervise(cmd *exec.Cmd, terminate, kill <-chan struct{}) {
	defer close(p.done)
	exited := make(chan error, 1)
	go func() { exited <- cmd.Wait() }()

	var waitErr error
	select {
	case waitErr = <-exited:
	case <-terminate:
		p.stopped = true
	}
	p.withdraw()
	_, p.err = end(p.members, kill)
	p.streams.finish()
	if p.stopped {
		_ = cmd.Process.Kill() // It is gone already, unless the process table could not be read.
		select {
		case waitErr = <-exited:
		case <-time.After(killPatience):
			p.exit = Exit{Code: -1}
			return
		}
	}
	if state := cmd.ProcessState; state != nil {
		p.exit = Exit{Code: state.ExitCode(), Signal: signalName(state)}
		p.cpu = state.UserTime() + state.SystemTime()
	} else {
		p.exit, p.err = Exit{Code: -1}, errors.Join(p.err, waitErr)
	}
}

// Wait returns once the program and all that it started are gone and their output is written. If ctx ends
// first they get SIGTERM, and SIGKILL 5 seconds later (at once if the cause is ErrForce), and the error is
// the context's cause. A program that fails by itself is not an error: see the Exit.
func (p *Process) Wait(ctx context.Context) (Exit, error) {
	select {
	case <-p.done:
		return p.exit, p.err
	case <-ctx.Done():
	}
	cause := context.Cause(ctx)
	if errors.Is(cause, ErrForce) {
		p.kill()
	}
	p.terminate()
	<-p.done
	if p.stopped {
		return p.exit, errors.Join(cause, p.err)
	}
	return p.exit, p.err
}

// Kill ends the tree without the wait after SIGTERM, even if that wait has begun. It does not block.
func (p *Process) Kill() {
	p.kill()
	p.terminate()
}

// PID is the program's process id.
func (p *Process) PID() int32 { return int32(p.leader.pid) }

// CPU is the processor time that the tree has used. It can fall when an orphan exits.
func (p *Process) CPU() time.Duration {
	own, children := p.CPUSplit()
	return own + children
}

// CPUSplit divides CPU between the program and what it started. Once the program has ended, all is its own.
func (p *Process) CPUSplit() (own, children time.Duration) {
	select {
	case <-p.done:
		return p.cpu, 0
	default:
	}
	members, _ := p.members(nil)
	for _, member := range members {
		children += member.reapedCPU
		if member.identity == p.leader.identity {
			own = member.cpu
		} else {
			children += member.cpu
		}
	}
	return own, children
}
