//go:build agents && linux

package provider_test

import (
	"context"
	"math"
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

func claudeCall(t *testing.T, script func(model.Request) model.Reply) *call {
	return newCall(t, claude, script)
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
