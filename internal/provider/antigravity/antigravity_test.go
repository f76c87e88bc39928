package antigravity_test

import (
	"strings"
	"testing"
	"time"

	"crewctl.dev/crewctl/api/v1alpha1"
	"crewctl.dev/crewctl/internal/provider"
	"crewctl.dev/crewctl/internal/provider/guard/standin"
)

const (
	id    = "11111111-1111-4111-8111-111111111111"
	start = `{"event":"init","conversation_id":"` + id + `","init":{"permission_mode":"request-review"}}` + "\n"
	spoke = `{"event":"step_update","step_update":{"step_index":1,"state":"DONE","step_type":"agent_response","text_delta":"HTTP 429","usage":{"total_tokens":30,"cache_read_tokens":10}}}` + "\n"
	// answered has the total of a conversation that is older than this launch.
	answered = `{"event":"result","result":{"status":"SUCCESS","response":"{}","structured_output":{"ok":1},"usage":{"total_tokens":900}}}`
	format   = "--input-format=stream-json --output-format=stream-json --disable-slash-commands --print-timeout=1m30s"
)

func agy(t *testing.T, plays ...standin.Play) *standin.Program {
	return standin.New(t, "agy", v1alpha1.Route{Provider: v1alpha1.ProviderAntigravity, Permissions: v1alpha1.PermissionsWorkspace}, plays...)
}

func TestPermissions(t *testing.T) {
	const writer = `{"allowNonWorkspaceAccess":false,"enableTerminalSandbox":true,"permissions":{"allow":["command(go vet)","command(make)",` +
		`"command(git diff)","command(git log)","command(git show)","command(git status)"],"deny":["mcp(*)","execute_url(*)"]},"toolPermission":"proceed-in-sandbox"}`
	const reader = `{"permissions":{"deny":["mcp(*)","execute_url(*)","write_file(*)","command(*)"]},"toolPermission":"request-review"}`
	for _, c := range []struct {
		permissions v1alpha1.Permissions
		readOnly    bool
		settings    string
	}{{"workspace", false, writer}, {"workspace", true, reader}, {"full", true, reader}, {"full", false, ""}} {
		p := agy(t, standin.Play{Stdout: start + spoke + answered})
		p.Route.Permissions, p.ReadOnly, p.Route.Model, p.Route.Allow, p.Checks = c.permissions, c.readOnly, "m", []string{"make", "*"}, []string{"go vet"}
		p.Run(v1alpha1.OutcomeSucceeded, "", "")
		flag := "--dangerously-skip-permissions"
		if c.settings != "" {
			if flag = "--settings=SCRATCH/agy-settings.json"; p.Private("agy-settings.json") != c.settings {
				t.Errorf("%+v: got %s", c, p.Private("agy-settings.json"))
			}
		}
		p.ExpectArgs(0, strings.Fields(format+" "+flag+" --model=m")...)
		if input := p.Stdin(0); !strings.HasPrefix(input, `{"event":"user","message":{"content":"# `) || !strings.Contains(input, standin.Prompt) || !strings.Contains(input, standin.System) {
			t.Errorf("stdin is %q", input)
		}
	}
}

func TestRepositoryHooksNeedFullPermissions(t *testing.T) {
	p := agy(t, standin.Play{Stdout: start + spoke + answered})
	p.Commit(".agents/hooks.json", `{"mine": {"Stop": []}}`)
	p.Run(v1alpha1.OutcomeProviderUnavailable, "", "permissions: full")
	p.ExpectArgs(0)
	p.Route.Permissions = v1alpha1.PermissionsFull
	p.Run(v1alpha1.OutcomeSucceeded, "", "")
}

func TestARefusedCommandIsReportedAndTheTurnGoesOn(t *testing.T) {
	const refused = `{"event":"step_update","step_update":{"state":"ERROR","step_type":"tool","tool_name":"run_command","tool_info":` +
		`{"parameters":{"CommandLine":"go get x"},"error":{"message":"permission check failed for command"}}}}` + "\n" +
		`{"event":"result","result":{"status":"SUCCESS","response":""}}`
	p := agy(t, standin.Play{Stderr: "error: no such conversation", Exit: 1}, standin.Play{Stdout: start + spoke + refused}, standin.Play{Stdout: start + spoke + answered})
	p.Schema, p.AnswerRequired, p.Resume = []byte(`{"type":"object"}`), true, strings.ReplaceAll(id, "1", "2")
	if got, want := standin.Summary(p.Run(v1alpha1.OutcomeSucceeded, "", "")), `{"ok":1} 80 - `+id+` ["go get x"]`; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
	args := strings.Fields(format + " --settings=SCRATCH/agy-settings.json --json-schema=SCRATCH/agy-schema.json")
	p.ExpectArgs(0, append(args, "--conversation="+p.Resume)...)
	p.ExpectArgs(1, args...)
}

func TestFailures(t *testing.T) {
	failed := func(message string) string {
		return start + spoke + `{"event":"result","result":{"status":"ERROR","error":"` + message + `"}}`
	}
	for name, c := range map[string]struct {
		play    standin.Play
		outcome v1alpha1.Outcome
		cause   provider.Cause
		wait    time.Duration
	}{
		"login":          {standin.Play{Stderr: "Error: authentication required", Exit: 1}, "ProviderUnavailable", provider.CauseLogin, 0},
		"quota":          {standin.Play{Stdout: failed("Weekly quota reached. Resets in 2h5m."), Exit: 3}, "RateLimited", provider.CauseUsageLimit, 125 * time.Minute},
		"rate limit":     {standin.Play{Stdout: failed("no"), Stderr: `AGY_ERROR: {"error_code": 429}`, Exit: 3}, "RateLimited", provider.CauseRateLimit, 0},
		"outage":         {standin.Play{Stdout: failed("UNAVAILABLE (code 503)"), Exit: 3}, "RateLimited", provider.CauseOutage, 0},
		"overflow":       {standin.Play{Stdout: failed("input exceeds the maximum number of tokens (code 400)"), Exit: 3}, "Failed", provider.CauseContextOverflow, 0},
		"a quoted 429":   {standin.Play{Stdout: failed("loop detected"), Stderr: "notice: denied: echo status 429", Exit: 3}, "Failed", provider.CauseTask, 0},
		"no result":      {standin.Play{Stdout: start + spoke}, "Failed", provider.CauseTask, 0},
		"its own limit":  {standin.Play{Stdout: start + spoke + `{"event":"result","result":{"status":"SUCCESS","response":"half","finished_reason":"print_timeout"}}`}, "Failed", provider.CauseTask, 0},
		"a bad model":    {standin.Play{Stdout: failed("invalid model selection"), Exit: 1}, "ProviderUnavailable", "", 0},
		"an old version": {standin.Play{Stderr: "flag provided but not defined: -settings", Exit: 2}, "ProviderUnavailable", "", 0},
		"no confinement": {standin.Play{Stdout: strings.Replace(start, "request-review", "always-proceed", 1), Lingers: true}, "ProviderUnavailable", "", 0},
		"a sub-agent":    {standin.Play{Stdout: start + `{"event":"step_update","step_update":{"state":"ACTIVE","subagent_info":{"subagents":[]}}}`, Lingers: true}, "Failed", provider.CauseTask, 0},
	} {
		t.Run(name, func(t *testing.T) {
			if got := agy(t, c.play).Run(c.outcome, c.cause, "").RetryAfter; got != c.wait {
				t.Errorf("it waits %s, want %s", got, c.wait)
			}
		})
	}
}
