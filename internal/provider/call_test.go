//go:build agents && linux

package provider_test

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"crewctl.dev/crewctl/api/v1alpha1"
	"crewctl.dev/crewctl/internal/proc"
	"crewctl.dev/crewctl/internal/provider"
	"crewctl.dev/crewctl/test/model"
)

const claude, codex, gemini = v1alpha1.ProviderClaude, v1alpha1.ProviderCodex, v1alpha1.ProviderGemini

// forEachCLI runs a test on each real CLI, side by side.
func forEachCLI(t *testing.T, test func(t *testing.T, cli v1alpha1.Provider)) {
	t.Parallel()
	for _, cli := range []v1alpha1.Provider{claude, codex, gemini} {
		t.Run(string(cli), func(t *testing.T) {
			t.Parallel()
			test(t, cli)
		})
	}
}

const verdictSchema = `{"$schema":"https://json-schema.org/draft/2020-12/schema","type":"object",
	"properties":{"verdict":{"type":"string","enum":["approve","reject"]},"note":{"type":"string"}},"required":["verdict"]}`

// call is a request for a real CLI, in a new repository, with a scripted model.
type call struct {
	provider.Request
	t      *testing.T
	server *model.Server
	log    strings.Builder
}

func newCall(t *testing.T, cli v1alpha1.Provider, script func(model.Request) model.Reply) *call {
	c := &call{t: t, server: model.Start(t, script)}
	env := map[v1alpha1.Provider]func(testing.TB) []string{claude: c.server.ClaudeEnv, codex: c.server.CodexEnv, gemini: c.server.GeminiEnv}[cli]
	c.Request = provider.Request{
		Route: v1alpha1.RoleRoute{Route: v1alpha1.Route{Provider: cli}},
		Dir:   filepath.Join(t.TempDir(), "worktree"), Scratch: t.TempDir(), Env: env(t),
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

// working returns a call that makes the given tool calls, in a worktree where ./mark.sh NAME creates a file.
func working(t *testing.T, cli v1alpha1.Provider, steps ...model.Reply) *call {
	c := newCall(t, cli, model.Steps(append(steps, model.Text("Done."))...))
	c.write("mark.sh", "#!/bin/sh\ntouch \"$@\"\n")
	return c
}

// breakSandbox makes bwrap fail, as it does in most containers.
func (c *call) breakSandbox() {
	bin := c.t.TempDir()
	bwrap, err := exec.LookPath("bwrap")
	must(c.t, err)
	// Codex would pass over one that cannot print its help, and use its own.
	writeFile(c.t, filepath.Join(bin, "bwrap"), "#!/bin/sh\n[ \"$1\" = --help ] && exec "+bwrap+" --help\nexit 1\n", 0o755)
	c.Env = append(c.Env, "PATH="+bin+":"+proc.Getenv(c.Env, "PATH"))
}

func (c *call) expectFiles(want map[string]bool) {
	c.t.Helper()
	for name, exists := range want {
		if c.exists(name) != exists {
			c.t.Errorf("%s exists: %v", name, !exists)
		}
	}
}

// setting returns the path of a file in the directory where the CLI keeps the user's settings.
func (c *call) setting(name string) string {
	return filepath.Join(map[v1alpha1.Provider]string{
		claude: proc.Getenv(c.Env, "HOME") + "/.claude", codex: proc.Getenv(c.Env, "CODEX_HOME"),
		gemini: proc.Getenv(c.Env, "GEMINI_CLI_HOME") + "/.gemini",
	}[c.Route.Provider], name)
}

func (c *call) read(path string) string {
	data, _ := os.ReadFile(path)
	return string(data)
}

func (c *call) expectStatus(want string) {
	c.t.Helper()
	if status, err := exec.Command("git", "-C", c.Dir, "status", "--porcelain", "--ignored").Output(); err != nil || string(status) != want {
		c.t.Errorf("git status: %s%v", status, err)
	}
}

func tokens(usage v1alpha1.Usage) int64 {
	if usage.Tokens == nil {
		return 0
	}
	return *usage.Tokens
}
