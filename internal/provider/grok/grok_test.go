package grok_test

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
	start  = `{"type":"available_commands"}` + "\n"
	format = "--prompt-file=SCRATCH/grok-prompt.md --verbatim --output-format=streaming-json --no-auto-update --no-plan --no-subagents " +
		"--disallowed-tools=Agent,search_tool,use_tool --tools=read_file,grep,list_dir,run_terminal_cmd"
)

func says(text string) string {
	return `{"type":"text","data":` + strconv.Quote(text[:2]) + "}\n" + `{"type":"text","data":` + strconv.Quote(text[2:]) + "}\n" +
		`{"type":"usage","usage":{"input_tokens":7,"output_tokens":2,"cache_read_input_tokens":1}}` + "\n"
}

func ends(reason string) string { return `{"type":"end","stopReason":"` + reason + `"}` }

func grok(t *testing.T, plays ...standin.Play) *standin.Program {
	p := standin.New(t, "grok", v1alpha1.Route{Provider: v1alpha1.ProviderGrok, Permissions: v1alpha1.PermissionsWorkspace}, plays...)
	p.Resume = id
	return p
}

func TestPermissions(t *testing.T) {
	const check = "--allow=Bash([l]int a?b [*].go)"
	for _, c := range []struct {
		permissions v1alpha1.Permissions
		readOnly    bool
		flags       string
		rules       []string
	}{
		{"workspace", false, ",search_replace,write,todo_write --permission-mode=dontAsk --allow=Edit(./**)", []string{check, "--allow=Bash([m]ake)", "--allow=Bash([m]ake *)"}},
		{"full", true, " --permission-mode=dontAsk --deny=Edit", []string{check}},
		{"full", false, ",search_replace,write,todo_write,web_search,web_fetch --always-approve", nil},
	} {
		p := grok(t, standin.Play{Stdout: start + says("HTTP 429") + ends("end_turn")})
		p.Commit("AGENTS.md", "house rules")
		p.Route.Permissions, p.ReadOnly, p.Route.Model, p.Route.Allow, p.Checks = c.permissions, c.readOnly, "m", []string{"make"}, []string{"lint a,b '*.go'"}
		p.Run(v1alpha1.OutcomeSucceeded, "", "")
		p.ExpectArgs(0, append(append(strings.Fields(format+c.flags), c.rules...), "--model=m", "--resume="+id)...)
		for _, words := range []string{standin.Prompt, standin.System, "house rules"} {
			if !strings.Contains(p.Private("grok-prompt.md"), words) {
				t.Errorf("the prompt lacks %q", words)
			}
		}
	}
}

func TestAReaderMayReachTheTeamFromItsShell(t *testing.T) {
	p := grok(t, standin.Play{Stdout: start + says("done") + ends("end_turn")})
	p.ReadOnly, p.Tools = true, &provider.Tools{}
	p.Run(v1alpha1.OutcomeSucceeded, "", "")
	p.ExpectArgs(0, append(strings.Fields(format+" --permission-mode=dontAsk --deny=Edit"),
		"--allow=Bash([c]rewctl api)", "--allow=Bash([c]rewctl api *)", "--resume="+id)...)
}

func TestCostIsKnownOnlyIfReported(t *testing.T) {
	for cost, want := range map[string]string{`"total_cost_usd":0.25,`: "0.25", `"total_cost_usd":0,`: "-", "": "-"} {
		p := grok(t, standin.Play{Stdout: start + says("First this.") + says(`{"ok":1}`) + strings.Replace(ends("end_turn"), "{", "{"+cost, 1)})
		p.Schema = []byte(`{"type":"object"}`)
		if got, want := standin.Summary(p.Run(v1alpha1.OutcomeSucceeded, "", "")), `{"ok":1} 20 `+want+" "+id+" []"; got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestALostSessionStartsAfresh(t *testing.T) {
	p := grok(t, standin.Play{Stderr: "Session not found locally", Exit: 1}, standin.Play{Stdout: start + says("done") + ends("end_turn")})
	if session := p.Run(v1alpha1.OutcomeSucceeded, "", "").Session; session == id || session == "" {
		t.Errorf("the session is %q", session)
	}
}

func TestFailures(t *testing.T) {
	failed := func(message string) string { return start + `{"type":"error","message":"` + message + `"}` }
	logged := func(status string) string {
		return "TIME \x1b[31mERROR\x1b[0m messages API error status=" + status + " Words\n"
	}
	for name, c := range map[string]struct {
		play    standin.Play
		outcome v1alpha1.Outcome
		cause   provider.Cause
	}{
		"no login":     {standin.Play{Stdout: `{"type":"error","message":"Not signed in."}`, Exit: 1}, "ProviderUnavailable", provider.CauseLogin},
		"no credits":   {standin.Play{Stdout: failed("API error (status 403 Forbidden): all credits are used"), Exit: 1}, "RateLimited", provider.CauseUsageLimit},
		"rate limit":   {standin.Play{Stdout: failed("slow down"), Stderr: logged("429"), Exit: 1}, "RateLimited", provider.CauseRateLimit},
		"outage":       {standin.Play{Stdout: start, Stderr: strings.Repeat(logged("503"), 3), Lingers: true}, "RateLimited", provider.CauseOutage},
		"a quoted 429": {standin.Play{Stdout: start + says("rate limit: HTTP 429")}, "Failed", provider.CauseTask},
		"out of turns": {standin.Play{Stdout: start + says("so far") + ends("max_turn_requests")}, "Failed", provider.CauseTask},
		"cut off":      {standin.Play{Stdout: start + says("so far") + ends("max_tokens")}, "InvalidAnswer", ""},
	} {
		t.Run(name, func(t *testing.T) {
			p := grok(t, c.play, c.play)
			p.Resume = ""
			p.Run(c.outcome, c.cause, "")
		})
	}
}
