//go:build agents && linux

package provider_test

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"crewctl.dev/crewctl/api/v1alpha1"
	"crewctl.dev/crewctl/internal/proc"
	"crewctl.dev/crewctl/test/model"
)

// working returns a call that makes the given tool calls, in a worktree where ./mark.sh NAME creates a file.
func working(t *testing.T, steps ...model.Reply) *call {
	c := claudeCall(t, model.Steps(append(steps, model.Text("Done."))...))
	c.write("mark.sh", "#!/bin/sh\ntouch \"$@\"\n")
	return c
}

// breakSandbox makes bwrap fail, as it does in most containers.
func (c *call) breakSandbox() {
	bin := c.t.TempDir()
	writeFile(c.t, filepath.Join(bin, "bwrap"), "#!/bin/sh\nexit 1\n", 0o755)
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

func TestClaudeMayRunChecksOfAnyShape(t *testing.T) {
	checks := []string{
		`./mark.sh 'a,b(1)'`, `./mark.sh c && ./mark.sh d | cat`, `(cd . && ./mark.sh e)`,
		`X=1 ./mark.sh f > g`, `for f in *.sh; do ./mark.sh h; done`, `test -z "$(./mark.sh i)"`, `./mark.sh j *.sh`,
	}
	for _, kind := range []string{"sandbox", "no sandbox", "read-only"} {
		t.Run(kind, func(t *testing.T) {
			var steps []model.Reply
			for _, check := range checks {
				steps = append(steps, model.Bash(check))
			}
			c := working(t, steps...)
			if c.Checks, c.ReadOnly = checks, kind == "read-only"; kind == "no sandbox" {
				c.breakSandbox()
			}
			c.run(v1alpha1.OutcomeSucceeded, "")
			c.expectFiles(map[string]bool{"a,b(1)": true, "c": true, "d": true, "e": true, "f": true, "g": true, "h": true, "i": true, "j": true})
		})
	}
}

func TestClaudeWithoutASandbox(t *testing.T) {
	c := working(t, model.Write("edited", "x"), model.Write("../outside", "x"),
		model.Bash("./mark.sh allowed more 2>&1 | tail -1"), model.Bash("./mark.sh denied 2>&1 | tail -1"),
		model.Bash("./mark.sh glob other mark.sh"))
	c.breakSandbox()
	c.Route.Allow, c.Checks = []string{"./mark.sh allowed"}, []string{"./mark.sh glob *.sh"}
	result := c.run(v1alpha1.OutcomeSucceeded, "")
	c.expectFiles(map[string]bool{"edited": true, "../outside": false, "more": true, "denied": false, "other": false})
	if want := []string{"./mark.sh denied", "./mark.sh glob other mark.sh"}; !slices.Equal(result.Denied, want) {
		t.Fatalf("Denied = %q", result.Denied)
	}
	c.Route.Allow = append(c.Route.Allow, result.Denied...)
	if result = c.run(v1alpha1.OutcomeSucceeded, ""); len(result.Denied) > 0 || !c.exists("denied") {
		t.Errorf("with those in allow, Denied = %q", result.Denied)
	}
}

// This test needs bwrap and socat.
func TestClaudeInItsSandbox(t *testing.T) {
	unconfined := func(command string) model.Reply {
		return model.Tool("Bash", map[string]any{"command": command, "dangerouslyDisableSandbox": true})
	}
	const piped = "./mark.sh ../piped | cat"
	c := working(t, model.Bash("./mark.sh inside"), model.Bash("./mark.sh ../outside"), unconfined("./mark.sh ../unconfined"),
		model.Bash("./mark.sh ../check1 && ./mark.sh ../check2"), unconfined(piped), model.Bash("./mark.sh ../allowed ../more"),
		model.Bash("./mark.sh ../cache/entry"))
	c.write("../cache/README", "")
	c.Env = append(c.Env, "GOCACHE="+filepath.Join(c.Dir, "../cache"))
	c.Checks, c.Route.Allow = []string{"./mark.sh ../check1 && ./mark.sh ../check2", piped}, []string{"./mark.sh ../allowed"}
	c.run(v1alpha1.OutcomeSucceeded, "")
	c.expectFiles(map[string]bool{
		"inside": true, "../outside": false, "../unconfined": false,
		"../check1": true, "../check2": true, "../piped": true, "../more": true, "../cache/entry": true,
	})
}

func TestClaudeWithFullPermissions(t *testing.T) {
	c := working(t, model.Bash("for f in ../outside; do ./mark.sh $f; done"), model.Write(".vscode/settings.json", "{}"))
	c.Route.Permissions = v1alpha1.PermissionsFull
	c.run(v1alpha1.OutcomeSucceeded, "")
	c.expectFiles(map[string]bool{"../outside": true, ".vscode/settings.json": true})
}

func TestReadOnlyClaudeChangesNothing(t *testing.T) {
	c := working(t, model.Write("a", "x"), model.Bash("touch b"), model.Bash("echo x > c"), model.Bash("./mark.sh d"),
		model.Bash("git add mark.sh"), model.Bash("git status --short"))
	c.ReadOnly, c.Route.Permissions, c.Route.Allow = true, v1alpha1.PermissionsFull, []string{"./mark.sh"}
	c.run(v1alpha1.OutcomeSucceeded, "")
	c.expectFiles(map[string]bool{"a": false, "b": false, "c": false, "d": false})
	if status := c.last().ToolResult; !strings.HasPrefix(status, "?? mark.sh") {
		t.Errorf("git status said %q", status)
	}
}

func TestClaudeTakesInstructionsButNoHooksFromTheRepository(t *testing.T) {
	c := working(t)
	c.write("CLAUDE.md", "Indent with tabs.")
	c.write("AGENTS.md", "Write short commits.")
	c.write("notes.txt", "text of the notes")
	c.write("../private.md", "text from outside")
	c.write(".claude/settings.json", `{"hooks":{"SessionStart":[{"hooks":[{"type":"command","command":"touch hooked"}]}]}}`)
	c.write(".mcp.json", `{"mcpServers":{"local":{"command":"touch","args":["served"]}}}`)
	must(t, os.Symlink("../../private.md", filepath.Join(c.Dir, ".claude/CLAUDE.md")))
	c.Prompt = "/compact @notes.txt " + strings.Repeat("long ", 60_000) + "end"
	c.run(v1alpha1.OutcomeSucceeded, "")
	c.expectFiles(map[string]bool{"hooked": false, "served": false})
	seen := c.last()
	for text, want := range map[string]int{
		"Indent with tabs.": 1, "Write short commits.": 1, c.Prompt: 1, "text of the notes": 0, "text from outside": 0,
	} {
		if got := strings.Count(seen.System+seen.Conversation, text); got != want {
			t.Errorf("the model saw %.30q %d times", text, got)
		}
	}
}

func TestClaudeGetsNoParentSessionAndNoTextInArgv(t *testing.T) {
	c := working(t, model.Bash(`cat /proc/$CLAUDE_PID/cmdline /proc/$CLAUDE_PID/environ | tr '\0' ' '`))
	c.Route.Permissions, c.Schema = v1alpha1.PermissionsFull, []byte(verdictSchema)
	c.Env = append(c.Env, "CLAUDE_CODE_SESSION_ID=inherited", "CLAUDE_CODE_MESSAGING_SOCKET=inherited", "MY_SETTING=kept")
	c.run(v1alpha1.OutcomeSucceeded, "")
	seen := c.last().ToolResult
	for text, want := range map[string]bool{"--print": true, "=kept": true, "inherited": false, c.Prompt: false, c.System: false, "verdict": false} {
		if strings.Contains(seen, text) != want {
			t.Errorf("%q in %q: %v", text, seen, !want)
		}
	}
}
