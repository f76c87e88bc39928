// Package panes shows a team in tmux: a pane for each worker, and one for the overview.
//
// The overview's process is the only one that knows the team. It lays out the other panes, whose processes only copy
// what it sends them and end when it does. So there is nothing to clean up, however the view is closed.
package panes

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os/exec"
	"slices"
	"strings"
	"syscall"

	"crewctl.dev/crewctl/internal/proc"
)

// ErrNoTmux means that neither tmux nor psmux is on PATH.
var ErrNoTmux = errors.New("neither tmux nor psmux is on PATH")

// Tmux runs tmux commands against the server that its environment selects.
type Tmux struct {
	Path string
	Env  []string
}

// Find looks for tmux, and then for psmux.
func Find(env []string, dir string) (Tmux, error) {
	for _, name := range []string{"tmux", "psmux"} {
		if path, err := proc.LookPath(name, env, dir); !errors.Is(err, exec.ErrNotFound) {
			return Tmux{Path: path, Env: env}, err
		}
	}
	return Tmux{}, ErrNoTmux
}

// Inside reports whether the caller runs in a pane.
func (t Tmux) Inside() bool { return proc.Getenv(t.Env, "TMUX") != "" }

// command is one tmux command. A pane's program is given as two words or more, which tmux starts with no shell.
type command []string

func (t Tmux) prepare(ctx context.Context, commands ...command) *exec.Cmd {
	var args []string
	for _, words := range commands {
		for _, word := range words {
			// tmux takes a semicolon at the end of any word for the end of the command.
			if start, found := strings.CutSuffix(word, ";"); found {
				word = start + `\;`
			}
			args = append(args, word)
		}
		args = append(args, ";")
	}
	process := exec.CommandContext(ctx, t.Path, args[:len(args)-1]...)
	process.Env = t.Env
	return process
}

// run runs commands in one go, up to the first that fails, and returns what they print.
func (t Tmux) run(ctx context.Context, commands ...command) (string, error) {
	var stdout bytes.Buffer
	process := t.prepare(ctx, commands...)
	process.Stdout = &stdout
	err := complete(process)
	return strings.TrimSpace(stdout.String()), err
}

func complete(process *exec.Cmd) error {
	var stderr bytes.Buffer
	process.Stderr = &stderr
	if err := process.Run(); err != nil {
		return fmt.Errorf("tmux %s: %s (%w)", process.Args[1], strings.TrimSpace(stderr.String()), err)
	}
	return nil
}

// literal is text for a place where tmux expands formats, among which #(...) runs a shell.
func literal(s string) string { return strings.ReplaceAll(s, "#", "##") }

// windowOptions sets up a window of the view, whatever the user's own defaults are.
func windowOptions(target string) []command {
	return []command{
		{"set-option", "-w", "-t", target, "remain-on-exit", "off"},
		{"set-option", "-w", "-t", target, "pane-border-status", "top"},
		{"set-option", "-w", "-t", target, "pane-border-format", " #{pane_title} "},
	}
}

// overviewOption marks the overview's pane.
const overviewOption = "@crewctl-overview"

// Attach puts a session before the user, and starts the overview's program there unless it runs already.
func (t Tmux) Attach(ctx context.Context, session string, overview []string, in io.Reader, out io.Writer) error {
	target := "=" + session + ":"
	made, err := t.open(ctx, session, target, overview)
	if err == nil {
		err = t.show(ctx, target, in, out)
	}
	if err != nil && made != "" {
		_, _ = t.run(context.WithoutCancel(ctx), command{"kill-pane", "-t", made}) // The first error says more.
	}
	return err
}

// open returns the overview's pane, if it had to make that.
func (t Tmux) open(ctx context.Context, session, target string, overview []string) (made string, err error) {
	create := command{"new-session", "-d", "-s", session}
	if marks, err := t.run(ctx, command{"list-panes", "-s", "-t", target, "-F", "#{" + overviewOption + "}"}); marks != "" {
		return "", nil
	} else if err == nil {
		// A window that the user opened there has kept the session alive.
		create = command{"new-window", "-t", target}
	}
	made, err = t.run(ctx, append([]command{
		slices.Concat(create, command{"-P", "-F", "#{pane_id}", "-n", "team", "--"}, overview),
		{"set-option", "-p", "-t", target, overviewOption, "1"},
		{"set-option", "-t", target, "destroy-unattached", "off"},
		{"set-option", "-t", target, "status-left", ""},
		{"set-option", "-t", target, "status-right", " q closes "},
	}, windowOptions(target)...)...)
	if err != nil && strings.Contains(err.Error(), "duplicate session") {
		return "", nil // Another attach was quicker.
	}
	return made, err
}

// show returns at once inside tmux, where closing the view leads back to the session before. Outside, it takes the
// terminal until the view is closed or detached from.
func (t Tmux) show(ctx context.Context, target string, in io.Reader, out io.Writer) error {
	if t.Inside() {
		_, err := t.run(ctx, command{"set-option", "-t", target, "detach-on-destroy", "off"}, command{"switch-client", "-t", target})
		return err
	}
	process := t.prepare(ctx, command{"attach-session", "-t", target}, command{"set-option", "-t", target, "detach-on-destroy", "on"})
	process.Stdin, process.Stdout = in, out
	// A client that is killed outright leaves the terminal raw.
	process.Cancel = func() error { return process.Process.Signal(syscall.SIGTERM) }
	return complete(process)
}
