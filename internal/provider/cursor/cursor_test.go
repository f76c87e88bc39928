package cursor_test

import (
	"strconv"
	"strings"
	"testing"

	"crewctl.dev/crewctl/api/v1alpha1"
	"crewctl.dev/crewctl/internal/provider"
	"crewctl.dev/crewctl/internal/provider/guard/standin"
)

const (
	id     = "11111111-1111-4111-8111-111111111111"
	start  = `{"type":"system","subtype":"init","session_id":"` + id + `"}` + "\n"
	done   = `{"type":"result","subtype":"success","is_error":false,"result":"all of it, joined"}`
	format = "--print --output-format=stream-json --trust "
)

func says(text string) string {
	return `{"type":"assistant","message":{"content":[{"type":"text","text":` + strconv.Quote(text) + "}]}}\n"
}

func uses(tool string) string {
	return `{"type":"tool_call","subtype":"started","tool_call":{"` + tool + `ToolCall":{"args":{"path":"a"}}}}` + "\n" +
		`{"type":"tool_call","subtype":"completed","tool_call":{"` + tool + `ToolCall":{"result":{"success":{}}}}}` + "\n"
}

func reviewer(t *testing.T, plays ...standin.Play) *standin.Program {
	p := standin.New(t, "cursor-agent", v1alpha1.Route{Provider: v1alpha1.ProviderCursor, Permissions: v1alpha1.PermissionsWorkspace}, plays...)
	p.ReadOnly = true
	return p
}

func TestAWriterNeedsFullPermissions(t *testing.T) {
	p := reviewer(t, standin.Play{Stdout: start + uses("write") + says("HTTP 429") + done})
	p.ReadOnly, p.Route.Model = false, "m"
	p.Run(v1alpha1.OutcomeProviderUnavailable, "", "permissions: full")
	p.ExpectArgs(0)

	p.Route.Permissions = v1alpha1.PermissionsFull
	if got, want := standin.Summary(p.Run(v1alpha1.OutcomeSucceeded, "", "")), " - - "+id+" []"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
	p.ExpectArgs(0, strings.Fields(format+"--force --sandbox=disabled --model=m")...)
	if input := p.Stdin(0); !strings.Contains(input, standin.Prompt) || !strings.Contains(input, standin.System) {
		t.Errorf("stdin is %q", input)
	}
}

func TestRepositoryHooksNeedFullPermissions(t *testing.T) {
	p := reviewer(t, standin.Play{Stdout: start + says("fine") + done})
	p.Commit(".claude/settings.json", `{"hooks": {}, "model": "x"}`)
	p.Run(v1alpha1.OutcomeSucceeded, "", "")
	p.Commit(".cursor/hooks.json", `{"hooks": {"stop": []}}`)
	p.Run(v1alpha1.OutcomeProviderUnavailable, "", ".cursor/hooks.json")
	p.ExpectArgs(1)
	if inTree, ahead := provider.Check(p.Route, p.Env, p.Dir), provider.Check(p.Route, p.Env, ""); inTree == nil || ahead != nil {
		t.Errorf("Check gave %v in the worktree, and %v before there is one", inTree, ahead)
	}
}

func TestTheAnswerIsTheLastMessageAndIsRepaired(t *testing.T) {
	counted := strings.Replace(done, "{", `{"usage":{"inputTokens":5,"outputTokens":2,"cacheReadTokens":3},`, 1)
	p := reviewer(t,
		standin.Play{Stderr: "no such chat", Exit: 1},
		standin.Play{Stdout: start + says(`{"early":1}`) + uses("read") + says("Looks good.") + counted},
		standin.Play{Stdout: start + says(`{"ok":1}`) + counted})
	p.Schema, p.AnswerRequired, p.Resume, p.Route.Permissions = []byte(`{"type":"object"}`), true, strings.ReplaceAll(id, "1", "2"), v1alpha1.PermissionsFull
	if got, want := standin.Summary(p.Run(v1alpha1.OutcomeSucceeded, "", "")), `{"ok":1} 20 - `+id+" []"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
	p.ExpectArgs(1, strings.Fields(format+"--mode=ask")...)
	p.ExpectArgs(2, strings.Fields(format+"--mode=ask --resume="+id)...)
}

func TestFailures(t *testing.T) {
	for name, c := range map[string]struct {
		play    standin.Play
		outcome v1alpha1.Outcome
		cause   provider.Cause
	}{
		"login":        {standin.Play{Stderr: "Error: Not authenticated", Exit: 1}, "ProviderUnavailable", provider.CauseLogin},
		"usage limit":  {standin.Play{Stdout: start, Stderr: "Error: You've hit your usage limit", Exit: 1}, "RateLimited", provider.CauseUsageLimit},
		"rate limit":   {standin.Play{Stdout: start, Stderr: "[resource_exhausted] Error", Exit: 1}, "RateLimited", provider.CauseRateLimit},
		"outage":       {standin.Play{Stdout: start, Stderr: "[unavailable] Error", Exit: 1}, "RateLimited", provider.CauseOutage},
		"overflow":     {standin.Play{Stdout: start, Stderr: "Your conversation is too long", Exit: 1}, "Failed", provider.CauseContextOverflow},
		"a quoted 429": {standin.Play{Stdout: start + says("rate limit: HTTP 429")}, "Failed", provider.CauseTask},
		"no start":     {standin.Play{Stderr: "crash", Exit: 1}, "StartFailed", ""},
		"a sub-agent":  {standin.Play{Stdout: start + uses("task"), Lingers: true}, "Failed", provider.CauseTask},
		"a write":      {standin.Play{Stdout: start + uses("edit") + says("fine") + done}, "Failed", provider.CauseTask},
	} {
		t.Run(name, func(t *testing.T) { reviewer(t, c.play).Run(c.outcome, c.cause, "") })
	}
}
