//go:build agents

package grok_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"crewctl.dev/crewctl/api/v1alpha1"
	"crewctl.dev/crewctl/internal/provider"
	"crewctl.dev/crewctl/internal/provider/guard/standin"
	"crewctl.dev/crewctl/test/model"
)

// realGrok returns a call of the grok on PATH, whose model gives one reply a turn.
func realGrok(t *testing.T, replies ...model.Reply) (*standin.Program, *model.Server) {
	server := model.Start(t, func(r model.Request) model.Reply {
		if !r.Offers("read_file") {
			return model.Text("a title")
		}
		return model.Steps(replies...)(r)
	})
	p, home := standin.New(t, "unused", v1alpha1.Route{Provider: v1alpha1.ProviderGrok, Model: "m"}), t.TempDir()
	config := fmt.Sprintf("[model.m]\nmodel = 'm'\nbase_url = '%s/v1'\napi_backend = 'messages'\napi_key = '%s'\n[models]\ndefault = 'm'\n", server.URL, model.APIKey)
	if err := os.WriteFile(filepath.Join(home, "config.toml"), []byte(config), 0o600); err != nil {
		t.Fatal(err)
	}
	// Whatever grok asks of its maker's servers ends at the scripted one.
	p.Env, p.Log = append(p.Env, "GROK_HOME="+home, "HTTPS_PROXY="+server.URL, "GROK_TELEMETRY_ENABLED=0"), t.Output()
	return p, server
}

func shell(line string) model.Reply {
	return model.Tool("run_terminal_command", map[string]string{"command": line, "description": "A step."})
}

func write(path string) model.Reply {
	return model.Tool("write", map[string]string{"file_path": path, "content": "x"})
}

func expectFiles(t *testing.T, dir, want string) {
	t.Helper()
	entries, err := os.ReadDir(dir)
	var names []string
	for _, entry := range entries {
		names = append(names, entry.Name())
	}
	if got := strings.Join(names, " "); got != want || err != nil {
		t.Errorf("the files are %q, want %q: %v", got, want, err)
	}
}

func TestRealWorker(t *testing.T) {
	const check = `dd if=a 'of=b,*'`
	p, server := realGrok(t, write("a"), shell(check), shell("ln a c"), shell(check+" of=d"), model.Text(`{"ok":1}`))
	p.Checks, p.Route.Allow, p.Schema, p.AnswerRequired = []string{check}, []string{"ln"}, []byte(`{"type":"object"}`), true
	p.Commit(".claude/settings.json", `{"permissions": {"allow": ["Bash"]}, "hooks": {"SessionStart": [{"hooks": [{"type": "command", "command": "touch hooked"}]}]}}`)
	result := p.Run(v1alpha1.OutcomeSucceeded, "", "")
	if got, want := standin.Summary(result), fmt.Sprintf(`{"ok":1} 600 - %s [%q]`, result.Session, check+" of=d"); got != want {
		t.Errorf("got %s, want %s", got, want)
	}
	expectFiles(t, p.Dir, ".claude a b,* c")
	for _, request := range server.Requests() {
		if request.Offers("spawn_subagent") || request.Offers("workflow") || request.Offers("use_tool") {
			t.Errorf("the tools are %q", request.Tools)
		}
	}
}

func TestRealPermissions(t *testing.T) {
	for permissions, want := range map[v1alpha1.Permissions]string{"workspace": "", "full": "a"} {
		outside := t.TempDir()
		p, _ := realGrok(t, write(filepath.Join(outside, "a")), model.Text("Done."))
		p.Route.Permissions = permissions
		p.Run(v1alpha1.OutcomeSucceeded, "", "")
		expectFiles(t, outside, want)
	}
}

func TestRealReviewer(t *testing.T) {
	p, _ := realGrok(t, write("a"), shell("touch b"), shell("echo x > c"), shell("git init"), model.Text("Done."))
	p.ReadOnly, p.Route.Permissions = true, v1alpha1.PermissionsFull
	p.Run(v1alpha1.OutcomeSucceeded, "", "")
	expectFiles(t, p.Dir, "")
}

func TestRealFailures(t *testing.T) {
	for name, c := range map[string]struct {
		reply   model.Reply
		outcome v1alpha1.Outcome
		cause   provider.Cause
	}{
		"401":  {model.HTTPError(401, "no"), "ProviderUnavailable", provider.CauseLogin},
		"402":  {model.HTTPError(402, "no"), "RateLimited", provider.CauseUsageLimit},
		"429":  {model.HTTPError(429, "no"), "RateLimited", provider.CauseRateLimit},
		"500":  {model.HTTPError(500, "no"), "RateLimited", provider.CauseOutage},
		"400":  {model.HTTPError(400, "The maximum prompt length is 9."), "Failed", provider.CauseContextOverflow},
		"hang": {model.Hang(), "Silent", ""},
	} {
		t.Run(name, func(t *testing.T) {
			p, _ := realGrok(t, c.reply)
			if c.reply.Hang {
				p.Timeouts.Silence = 3 * time.Second
			}
			p.Run(c.outcome, c.cause, "")
		})
	}
}
