//go:build agents && unix

package provider_test

import (
	"context"
	"fmt"
	"math"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"crewctl.dev/crewctl/api/v1alpha1"
	"crewctl.dev/crewctl/internal/proc"
	"crewctl.dev/crewctl/internal/provider"
	"crewctl.dev/crewctl/test/model"
)

const verdictSchema = `{"$schema":"https://json-schema.org/draft/2020-12/schema","type":"object",
	"properties":{"verdict":{"enum":["approve","reject"]}},"required":["verdict"]}`

// call is a request for the real claude CLI, in a new repository, with a scripted model.
type call struct {
	provider.Request
	t      *testing.T
	server *model.Server
	log    strings.Builder
}

func claudeCall(t *testing.T, script func(model.Request) model.Reply) *call {
	c := &call{t: t, server: model.Start(t, script)}
	c.Request = provider.Request{
		Route: v1alpha1.RoleRoute{Route: v1alpha1.Route{Provider: v1alpha1.ProviderClaude}},
		Dir:   filepath.Join(t.TempDir(), "worktree"), Scratch: t.TempDir(), Env: c.server.ClaudeEnv(t),
		Mark: fmt.Sprint(os.Getpid(), "/", t.Name()), System: "You are a tester.", Prompt: "Do the task.",
		Timeouts: provider.Timeouts{Attempt: 90 * time.Second}, Log: &c.log,
	}
	must(t, exec.Command("git", "init", "-q", c.Dir).Run())
	t.Cleanup(func() {
		if left, err := proc.Reap(context.Background(), c.Mark); err != nil || len(left) > 0 {
			t.Errorf("left running: %v, %v", left, err)
		}
		if t.Failed() {
			t.Log(&c.log)
		}
	})
	return c
}

func (c *call) run(outcome v1alpha1.Outcome, message string) provider.Result {
	c.t.Helper()
	result := provider.Run(c.t.Context(), c.Request)
	expect(c.t, result, outcome, message)
	return result
}

func (c *call) write(name, content string) {
	writeFile(c.t, filepath.Join(c.Dir, name), content, 0o755)
}

func (c *call) exists(name string) bool {
	_, err := os.Lstat(filepath.Join(c.Dir, name))
	return err == nil
}

func (c *call) last() model.Request {
	requests := c.server.Requests()
	return requests[len(requests)-1]
}

func TestClaudeEditsAndAnswers(t *testing.T) {
	c := claudeCall(t, model.Steps(
		model.Write("a.txt", "hello"), model.Bash("echo 429 rate_limit $ANTHROPIC_API_KEY"),
		model.Answer(map[string]any{"verdict": "approve"})))
	c.Schema, c.AnswerRequired, c.Route.Model = []byte(verdictSchema), true, "sonnet"
	c.Route.Permissions = v1alpha1.PermissionsFull
	result := c.run(v1alpha1.OutcomeSucceeded, "")
	if string(result.Answer) != `{"verdict":"approve"}` || *result.Usage.Tokens != 360 || *result.Usage.USD <= 0 || !c.exists("a.txt") {
		t.Errorf("got %+v", result)
	}
	if log := c.log.String(); !strings.Contains(log, "> Write ") || !strings.Contains(log, "\n  429 rate_limit [secret ANTHROPIC_API_KEY]\n") {
		t.Error("the transcript lacks the tool calls")
	}
	if seen := c.last(); !strings.Contains(seen.Model, "sonnet") || !strings.Contains(seen.System, c.System) || seen.Offers("Agent") || seen.Offers("Workflow") {
		t.Errorf("the model %s was offered %v", seen.Model, seen.Tools)
	}
}

func TestClaudeFailures(t *testing.T) {
	limited := func(headers map[string]string) model.Reply {
		return model.Reply{Status: 429, Text: "slow down", Headers: headers}
	}
	approve := map[string]any{"verdict": "approve"}
	const noRetries = "CLAUDE_CODE_MAX_RETRIES=0"
	for name, want := range map[string]struct {
		reply   model.Reply
		env     string
		outcome v1alpha1.Outcome
		message string
		wait    time.Duration
	}{
		"401":             {model.HTTPError(401, "bad key"), "", v1alpha1.OutcomeProviderUnavailable, "login", 0},
		"no key":          {model.Text("unused"), "ANTHROPIC_API_KEY=", v1alpha1.OutcomeProviderUnavailable, "login", 0},
		"no credit":       {model.HTTPError(400, "Your credit balance is too low to access the Anthropic API."), "", v1alpha1.OutcomeProviderUnavailable, "balance", 0},
		"unknown model":   {model.HTTPError(404, "no such model"), "", v1alpha1.OutcomeProviderUnavailable, "model", 0},
		"outage":          {model.HTTPError(500, "oops"), noRetries, v1alpha1.OutcomeProviderUnavailable, "not answering", 0},
		"429":             {limited(nil), "", v1alpha1.OutcomeRateLimited, "", 0},
		"429 for 30 s":    {limited(map[string]string{"retry-after": "30"}), "", v1alpha1.OutcomeRateLimited, "", 30 * time.Second},
		"429 for an hour": {limited(map[string]string{"retry-after": "3600"}), "", v1alpha1.OutcomeRateLimited, "", 0},
		"overloaded":      {model.HTTPError(529, "Overloaded"), noRetries, v1alpha1.OutcomeRateLimited, "", 0},
		"overflow":        {model.HTTPError(400, "prompt is too long: 1200000 tokens > 1000000 maximum"), "", v1alpha1.OutcomeFailed, "context", 0},
		"cut stream":      {model.CutStream("I appr"), noRetries, v1alpha1.OutcomeFailed, "", 0},
		"cut text":        {model.Reply{Text: "I appr", StopReason: "max_tokens"}, "", v1alpha1.OutcomeInvalidAnswer, "cut off", 0},
		"cut verdict":     {model.Reply{Tool: "StructuredOutput", Input: approve, StopReason: "max_tokens"}, "", v1alpha1.OutcomeInvalidAnswer, "cut off", 0},
		"empty":           {model.Text(""), "", v1alpha1.OutcomeInvalidAnswer, "empty", 0},
		"only says 429":   {model.Text("API Error: 429 rate limit"), "", v1alpha1.OutcomeInvalidAnswer, "without the answer", 0},
		"off the schema":  {model.Answer(map[string]any{"verdict": "maybe"}), "", v1alpha1.OutcomeInvalidAnswer, "schema", 0},
	} {
		t.Run(name, func(t *testing.T) {
			c := claudeCall(t, model.Steps(want.reply))
			c.Schema, c.AnswerRequired, c.Env = []byte(verdictSchema), true, append(c.Env, strings.Fields(want.env)...)
			result := c.run(want.outcome, want.message)
			if result.Answer != nil || result.RetryAfter < want.wait || result.RetryAfter > 2*want.wait {
				t.Errorf("got %+v", result)
			}
			if calls := len(c.server.Requests()); calls > 6 {
				t.Errorf("it took %d model calls to give up", calls)
			}
		})
	}
}

func TestClaudeCannotReachItsServer(t *testing.T) {
	gone := httptest.NewServer(nil)
	gone.Close()
	c := claudeCall(t, model.Steps(model.Text("unused")))
	c.Env = append(c.Env, "ANTHROPIC_BASE_URL="+gone.URL, "CLAUDE_CODE_MAX_RETRIES=0")
	c.run(v1alpha1.OutcomeProviderUnavailable, "not answering")
}

func TestClaudeRefusesABadSchema(t *testing.T) {
	c := claudeCall(t, model.Steps(model.Text("Done.")))
	c.Schema = []byte(`{"type":"nonsense"}`)
	c.run(v1alpha1.OutcomeStartFailed, "schema")
}

func TestClaudeCountsAResumedSessionOnce(t *testing.T) {
	c := claudeCall(t, model.Steps(model.Text("Done.")))
	c.Resume = "00000000-0000-4000-8000-000000000000"
	first := c.run(v1alpha1.OutcomeSucceeded, "")
	if first.Session == c.Resume || first.Text != "Done." {
		t.Fatalf("a stale session gave %+v", first)
	}
	c.Resume, c.Dir, c.BudgetUSD = first.Session, t.TempDir(), 1.5**first.Usage.USD
	second := c.run(v1alpha1.OutcomeSucceeded, "")
	if c.last().Turn != 1 || *second.Usage.Tokens != 120 || math.Abs(*second.Usage.USD-*first.Usage.USD) > 1e-9 {
		t.Errorf("turn %d used %d tokens and $%g", c.last().Turn, *second.Usage.Tokens, *second.Usage.USD)
	}
}

func TestClaudeStopsAtItsBudget(t *testing.T) {
	costly := model.Bash("ls")
	costly.InputTokens = 50_000
	c := claudeCall(t, model.Steps(costly))
	c.BudgetUSD = 0.3
	if result := c.run(v1alpha1.OutcomeInterrupted, "budget"); *result.Usage.USD < 0.3 {
		t.Errorf("it cost $%g", *result.Usage.USD)
	}
}

func TestInterruptedClaudeLeavesNothingAndResumes(t *testing.T) {
	for name, cause := range map[string]error{"asked": context.Canceled, "forced": proc.ErrForce} {
		t.Run(name, func(t *testing.T) {
			c := claudeCall(t, model.Steps(model.Bash("./hang.sh"), model.Text("Done.")))
			c.write("hang.sh", "#!/bin/sh\nsetsid sleep 300 &\ntouch started\nsleep 300\n")
			ctx, cancel := context.WithCancelCause(t.Context())
			go func() {
				for ctx.Err() == nil && !c.exists("started") {
					time.Sleep(10 * time.Millisecond)
				}
				cancel(cause)
			}()
			result := provider.Run(ctx, c.Request)
			expect(t, result, v1alpha1.OutcomeInterrupted, "stopped")
			if *result.Usage.Tokens != 120 || result.Session == "" {
				t.Errorf("got %+v", result)
			}
			status, err := exec.Command("git", "-C", c.Dir, "status", "--porcelain").Output()
			if err != nil || string(status) != "?? hang.sh\n?? started\n" {
				t.Errorf("git status: %s%v", status, err)
			}
			c.Resume = result.Session
			if resumed := c.run(v1alpha1.OutcomeSucceeded, ""); *resumed.Usage.Tokens != 120 {
				t.Errorf("the resumed call used %d tokens", *resumed.Usage.Tokens)
			}
		})
	}
}

func TestClaudeWatchdog(t *testing.T) {
	t.Run("a hung server is silence", func(t *testing.T) {
		c := claudeCall(t, model.Steps(model.Hang()))
		c.Env = append(c.Env, "API_TIMEOUT_MS=1000") // It then reports retries all the while.
		c.Timeouts.Nudge, c.Timeouts.Silence = time.Second, 5*time.Second
		c.run(v1alpha1.OutcomeSilent, "timeouts.silence")
	})
	t.Run("a busy tool is life", func(t *testing.T) {
		c := claudeCall(t, model.Steps(model.Bash(`while [ $SECONDS -lt 7 ]; do :; done`), model.Text("Done.")))
		c.Route.Permissions, c.Timeouts.Silence = v1alpha1.PermissionsFull, 4*time.Second
		c.run(v1alpha1.OutcomeSucceeded, "")
	})
	t.Run("a quiet agent is asked for its status", func(t *testing.T) {
		c := claudeCall(t, model.Steps(model.Bash("cat gate"), model.Text("Done.")))
		gate := filepath.Join(c.Dir, "gate")
		must(t, exec.Command("mkfifo", gate).Run())
		var quiet []bool
		c.Route.Permissions, c.Timeouts.Nudge = v1alpha1.PermissionsFull, 2*time.Second
		c.OnQuiet = func(q bool) {
			if quiet = append(quiet, q); len(quiet) == 1 {
				time.AfterFunc(time.Second, func() { _ = os.WriteFile(gate, nil, 0o600) })
			}
		}
		c.run(v1alpha1.OutcomeSucceeded, "")
		if !strings.Contains(c.last().Conversation, "no progress") || !slices.Equal(quiet[:2], []bool{true, false}) {
			t.Errorf("OnQuiet got %v, and the model %q", quiet, c.last().Conversation)
		}
	})
	t.Run("a late nudge does not replace the answer", func(t *testing.T) {
		nudged, nudge := context.WithCancel(t.Context())
		c := claudeCall(t, func(r model.Request) model.Reply {
			<-nudged.Done()
			return model.Steps(model.Text("The answer."), model.Text("Still here."))(r)
		})
		c.Timeouts.Nudge = 2 * time.Second
		c.OnQuiet = func(bool) { nudge() }
		if result := c.run(v1alpha1.OutcomeSucceeded, ""); result.Text != "The answer." {
			t.Errorf("got %q", result.Text)
		}
	})
}

func TestClaudeRunsTheNamedAgentOrNone(t *testing.T) {
	c := claudeCall(t, model.Steps(model.Text("Done.")))
	c.Route.Agent = "mine"
	c.run(v1alpha1.OutcomeProviderUnavailable, `no agent "mine"`)
	writeFile(t, filepath.Join(proc.Getenv(c.Env, "HOME"), ".claude/agents/mine.md"), "---\nname: mine\ndescription: Mine.\n---\nRhyme.\n", 0o600)
	c.run(v1alpha1.OutcomeSucceeded, "")
	if system := c.last().System; !strings.Contains(system, "Rhyme.") || !strings.Contains(system, c.System) {
		t.Errorf("the system prompt is %q", system)
	}
}
