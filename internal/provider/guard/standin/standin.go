// Package standin puts a shell script in the place of an agent's program, for tests.
package standin

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"crewctl.dev/crewctl/api/v1alpha1"
	"crewctl.dev/crewctl/internal/provider"
)

// Prompt and System are the texts of every Request.
const Prompt, System = "/the user's @words", "the role's words"

// Play is what the program does in one launch.
type Play struct {
	Stdout, Stderr string
	Exit           int
	// Lingers keeps the program running after its output.
	Lingers bool
}

// Program is a stand-in, and a request that runs it.
type Program struct {
	provider.Request
	t   *testing.T
	bin string
}

const script = `#!/bin/sh
cd "${0%/*}" || exit 90
[ "$1" = --version ] && exec echo 1.0
n=0; while [ -e $n.args ]; do n=$((n+1)); done
printf '%s\n' "$@" > $n.args
cat > $n.stdin
[ -e $n.out ] || exit 91
cat $n.out; cat $n.err >&2
. ./$n.end
`

// New returns a program that does one play a launch.
func New(t *testing.T, name string, route v1alpha1.Route, plays ...Play) *Program {
	p := &Program{t: t, bin: t.TempDir()}
	files := map[string]string{name: script}
	for i, play := range plays {
		n := fmt.Sprint(i)
		files[n+".out"], files[n+".err"], files[n+".end"] = play.Stdout+"\n", play.Stderr, fmt.Sprint("exit ", play.Exit)
		if play.Lingers {
			files[n+".end"] = "exec sleep 600"
		}
	}
	for name, content := range files {
		p.write(filepath.Join(p.bin, name), content)
	}
	p.Request = provider.Request{
		Route: v1alpha1.RoleRoute{Route: route}, Dir: t.TempDir(), Scratch: t.TempDir(), Mark: p.bin,
		Env:    []string{"PATH=" + p.bin + string(os.PathListSeparator) + os.Getenv("PATH"), "HOME=" + t.TempDir()},
		System: System, Prompt: Prompt, Timeouts: provider.Timeouts{Attempt: 30 * time.Second},
	}
	return p
}

func (p *Program) write(path, content string) {
	err := os.MkdirAll(filepath.Dir(path), 0o700)
	if err == nil {
		err = os.WriteFile(path, []byte(content), 0o700)
	}
	if err != nil {
		p.t.Fatal(err)
	}
}

// Commit puts a file in the worktree.
func (p *Program) Commit(name, content string) { p.write(filepath.Join(p.Dir, name), content) }

// Run makes the call, and checks its outcome, its cause and a part of its message.
func (p *Program) Run(outcome v1alpha1.Outcome, cause provider.Cause, words string) provider.Result {
	p.t.Helper()
	result := provider.Run(p.t.Context(), p.Request)
	if result.Outcome != outcome || result.Cause != cause || !strings.Contains(result.Message, words) {
		p.t.Errorf("got %s (%s): %s\nwant %s (%s): %s", result.Outcome, result.Cause, result.Message, outcome, cause, words)
	}
	return result
}

func (p *Program) read(launch int, what string) string {
	data, _ := os.ReadFile(filepath.Join(p.bin, fmt.Sprint(launch, what))) // A launch that was not made has none.
	return string(data)
}

// Stdin returns the input of a launch, counted from 0.
func (p *Program) Stdin(launch int) string { return p.read(launch, ".stdin") }

// ExpectArgs checks all the arguments of a launch, in which SCRATCH stands for that directory. With none, it checks that
// there was no such launch.
func (p *Program) ExpectArgs(launch int, want ...string) {
	p.t.Helper()
	got := strings.FieldsFunc(strings.ReplaceAll(p.read(launch, ".args"), p.Scratch, "SCRATCH"), func(r rune) bool { return r == '\n' })
	if !slices.Equal(got, want) {
		p.t.Errorf("launch %d has the arguments\n%q, want\n%q", launch, got, want)
	}
}

// Private returns a file of the scratch directory, and checks that other users cannot read it.
func (p *Program) Private(name string) string {
	p.t.Helper()
	path := filepath.Join(p.Scratch, name)
	data, err := os.ReadFile(path)
	if info, _ := os.Stat(path); err != nil || info.Mode().Perm()&0o077 != 0 {
		p.t.Errorf("%s is not a private file: %v", name, err)
	}
	return string(data)
}

// Summary gives a result's answer, tokens, dollars, session and denials, with - for what is unknown.
func Summary(result provider.Result) string {
	tokens, usd := "-", "-"
	if result.Usage.Tokens != nil {
		tokens = fmt.Sprint(*result.Usage.Tokens)
	}
	if result.Usage.USD != nil {
		usd = fmt.Sprint(*result.Usage.USD)
	}
	return fmt.Sprintf("%s %s %s %s %q", result.Answer, tokens, usd, result.Session, result.Denied)
}
