//go:build unix

package provider_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"crewctl.dev/crewctl/api/v1alpha1"
	"crewctl.dev/crewctl/internal/logfile"
	"crewctl.dev/crewctl/internal/proc"
	"crewctl.dev/crewctl/internal/provider"
)

func commandRoute(argv ...string) v1alpha1.RoleRoute {
	return v1alpha1.RoleRoute{Route: v1alpha1.Route{Provider: v1alpha1.ProviderCommand, Command: argv}}
}

func commandRequest(t *testing.T, line string) provider.Request {
	return provider.Request{
		Route: commandRoute("sh", "-c", line), Dir: t.TempDir(), Scratch: t.TempDir(),
		Env: []string{"PATH=/usr/bin:/bin"},
	}
}

func expect(t *testing.T, result provider.Result, outcome v1alpha1.Outcome, message string) {
	t.Helper()
	if result.Outcome != outcome || !strings.Contains(result.Message, message) {
		t.Fatalf("got %s (%s), want %s (%s)", result.Outcome, result.Message, outcome, message)
	}
}

func writeFile(t *testing.T, path, content string, mode os.FileMode) {
	t.Helper()
	must(t, os.MkdirAll(filepath.Dir(path), 0o755))
	must(t, os.WriteFile(path, []byte(content), mode))
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestCommandGetsThePromptAndAnswers(t *testing.T) {
	const answer = `{"summary":"ok","usage":{"usd":0.5,"tokens":7}}`
	var log strings.Builder
	request := commandRequest(t, `cat; echo " $MY_KEY" >&2; echo '`+answer+`' >"$CREWCTL_RESULT"`)
	request.System, request.Prompt, request.Log = "role", "task", &log
	request.Env = append(request.Env, "MY_KEY=made-up-0123456789")
	want := provider.Result{
		Outcome: v1alpha1.OutcomeSucceeded, Answer: []byte(answer),
		Usage: v1alpha1.Usage{USD: new(0.5), Tokens: new(int64(7))},
	}
	if got := provider.Run(t.Context(), request); !reflect.DeepEqual(got, want) || log.String() != "role\n\ntask [secret MY_KEY]\n" {
		t.Errorf("got %+v with the log %q", got, &log)
	}

	request.Route, request.AnswerRequired = commandRoute("true"), true
	expect(t, provider.Run(t.Context(), request), v1alpha1.OutcomeInvalidAnswer, "without the answer")
}

func TestCommandOutcomes(t *testing.T) {
	const invalid = v1alpha1.OutcomeInvalidAnswer
	answer := func(text string) string { return `echo '` + text + `' >"$CREWCTL_RESULT"` }
	for _, c := range []struct {
		line    string
		outcome v1alpha1.Outcome
		message string
	}{
		{`echo 429 rate limit`, v1alpha1.OutcomeSucceeded, ""},
		{`echo 429; exit 1`, v1alpha1.OutcomeFailed, "exit code 1"},
		{`kill -9 $$`, v1alpha1.OutcomeFailed, "SIGKILL"},
		{answer(`{`) + `; exit 75`, v1alpha1.OutcomeRateLimited, ""},
		{answer(`{"verdict":"appr`), invalid, "whole JSON object"},
		{answer(`{} {}`), invalid, "whole JSON object"},
		{answer(`null`), invalid, "JSON object"},
		{answer(`[]`), invalid, "JSON object"},
		{answer(`{"usage":{"usd":-1}}`), invalid, "usage.usd"},
		{answer(`{"usage":{"tokens":"many"}}`), invalid, "usage.tokens"},
		{answer(`{"retryAfterSeconds":-1}`), invalid, "negative"},
		{`mkfifo "$CREWCTL_RESULT"`, invalid, "regular file"},
		{`echo {} >a; ln -s "$PWD/a" "$CREWCTL_RESULT"`, invalid, "regular file"},
		{`head -c 600000 /dev/zero >"$CREWCTL_RESULT"`, invalid, "512 KiB"},
	} {
		t.Run(c.line, func(t *testing.T) {
			result := provider.Run(t.Context(), commandRequest(t, c.line))
			expect(t, result, c.outcome, c.message)
			if result.Answer != nil || result.Usage != (v1alpha1.Usage{}) {
				t.Errorf("got %+v", result)
			}
		})
	}
	result := provider.Run(t.Context(), commandRequest(t, answer(`{"retryAfterSeconds":1.5,"usage":{"tokens":3}}`)+`; exit 75`))
	if result.RetryAfter != 1500*time.Millisecond || *result.Usage.Tokens != 3 || result.Usage.USD != nil {
		t.Errorf("got %+v", result)
	}
}

func TestSilentCommandIsWarnedAboutAndStopped(t *testing.T) {
	var quiet []bool
	request := commandRequest(t, `exec sleep 300`)
	request.Timeouts = provider.Timeouts{Nudge: 50 * time.Millisecond, Silence: time.Second}
	request.OnQuiet = func(q bool) { quiet = append(quiet, q) }
	expect(t, provider.Run(t.Context(), request), v1alpha1.OutcomeSilent, "timeouts.silence")
	if !slices.Equal(quiet, []bool{true, false}) {
		t.Errorf("OnQuiet got %v", quiet)
	}
}

func TestWorkingCommandRunsUntilTheAttemptEnds(t *testing.T) {
	for _, line := range []string{`while :; do :; done`, `while echo; do sleep 0.05; done`} {
		t.Run(line, func(t *testing.T) {
			t.Parallel()
			request := commandRequest(t, line)
			request.Timeouts = provider.Timeouts{Silence: time.Second, Attempt: 2 * time.Second}
			expect(t, provider.Run(t.Context(), request), v1alpha1.OutcomeTimedOut, "timeouts.attempt")
		})
	}
}

type onWrite func(string)

func (f onWrite) Write(p []byte) (int, error) {
	f(string(p))
	return len(p), nil
}

func TestInterruptedCommandKeepsItsUsageButNotItsAnswer(t *testing.T) {
	for _, cause := range []error{context.Canceled, proc.ErrForce} {
		ctx, cancel := context.WithCancelCause(t.Context())
		request := commandRequest(t, `trap "exit 0" TERM; echo '{"usage":{"usd":1}}' >"$CREWCTL_RESULT"; echo; sleep 300 & wait`)
		request.Log = onWrite(func(string) { cancel(cause) })
		result := provider.Run(ctx, request)
		expect(t, result, v1alpha1.OutcomeInterrupted, "stopped")
		if result.Answer != nil || *result.Usage.USD != 1 {
			t.Errorf("got %+v", result)
		}
	}
}

func TestCheck(t *testing.T) {
	dir := t.TempDir()
	for _, name := range []string{"good", "loose", "open/agent", "sticky/agent"} {
		writeFile(t, filepath.Join(dir, name), "#!/bin/sh\n", 0o755)
	}
	writeFile(t, filepath.Join(dir, "plain"), "", 0o644)
	must(t, os.Chmod(filepath.Join(dir, "loose"), 0o757))
	must(t, os.Chmod(filepath.Join(dir, "open"), 0o777))
	must(t, os.Chmod(filepath.Join(dir, "sticky"), 0o777|os.ModeSticky))
	must(t, os.Symlink("../good", filepath.Join(dir, "open/hop")))
	must(t, os.Symlink("open/hop", filepath.Join(dir, "link")))
	env := []string{"PATH=" + dir + ":sticky"}
	for program, want := range map[string]string{
		"good": "<nil>", "./good": "<nil>", "sticky/agent": "<nil>",
		"absent": "not found in PATH", "./absent": "does not exist", "./plain": "chmod +x",
		"agent": "relative PATH entry", "loose": "chmod go-w", "open/agent": "chmod go-w", "link": "chmod go-w",
		"": "no program",
	} {
		if err := provider.Check(commandRoute(program), env, dir); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%q: got %v, want %s", program, err, want)
		}
	}
	request := provider.Request{Route: commandRoute("loose"), Dir: dir, Scratch: t.TempDir(), Env: env}
	expect(t, provider.Run(t.Context(), request), v1alpha1.OutcomeProviderUnavailable, "chmod go-w")
}

func BenchmarkCommand(b *testing.B) {
	if err := proc.AdoptOrphans(); err != nil {
		b.Fatal(err)
	}
	for name, argv := range map[string][]string{"idle": {"true"}, "printing 1 GB": {"head", "-c", "1000000000", "/dev/zero"}} {
		b.Run(name, func(b *testing.B) {
			log, err := logfile.Create(filepath.Join(b.TempDir(), "agent.log"))
			if err != nil {
				b.Fatal(err)
			}
			defer func() { _ = log.Close() }()
			request := provider.Request{
				Route: commandRoute(argv...), Dir: b.TempDir(), Scratch: b.TempDir(), Log: log,
				Env: []string{"PATH=/usr/bin:/bin", "MY_KEY=made-up-0123456789"},
			}
			b.ReportAllocs()
			for b.Loop() {
				if result := provider.Run(b.Context(), request); result.Outcome != v1alpha1.OutcomeSucceeded {
					b.Fatal(result.Message)
				}
			}
		})
	}
}
