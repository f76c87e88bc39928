//go:build agents && linux

package provider_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"crewctl.dev/crewctl/api/v1alpha1"
	"crewctl.dev/crewctl/test/model"
)

func TestAnAgentMayRunChecksOfAnyShape(t *testing.T) {
	checks := []string{
		`./mark.sh 'a,b(1)'`, `./mark.sh c && ./mark.sh d | cat`, `(cd . && ./mark.sh e)`,
		`X=1 ./mark.sh f > g`, `for f in *.sh; do ./mark.sh h; done`, `test -z "$(./mark.sh i)"`, `./mark.sh j *.sh`,
	}
	forEachCLI(t, func(t *testing.T, cli v1alpha1.Provider) {
		for _, kind := range []string{"sandbox", "no sandbox", "read-only"} {
			if cli == gemini && kind == "sandbox" {
				continue
			}
			t.Run(kind, func(t *testing.T) {
				run := model.Bash
				if cli == codex && kind == "read-only" {
					run = model.Unconfined
				}
				var steps []model.Reply
				for _, check := range checks {
					steps = append(steps, run(check))
				}
				c := working(t, cli, steps...)
				if c.Checks, c.ReadOnly = checks, kind == "read-only"; kind == "no sandbox" {
					c.breakSandbox()
				}
				c.run(v1alpha1.OutcomeSucceeded, "")
				c.expectFiles(map[string]bool{"a,b(1)": true, "c": true, "d": true, "e": true, "f": true, "g": true, "h": true, "i": true, "j": true})
			})
		}
	})
}

func TestAnAgentWithoutASandbox(t *testing.T) {
	forEachCLI(t, func(t *testing.T, cli v1alpha1.Provider) {
		c := working(t, cli, model.Write("edited", "x"), model.Write("../outside", "x"),
			model.Bash("./mark.sh allowed more 2>&1 | tail -1"), model.Bash("./mark.sh denied 2>&1 | tail -1"),
			model.Bash("./mark.sh glob other mark.sh"))
		c.breakSandbox()
		c.withTools(func() {})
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
	})
}

func TestCodexInItsSandbox(t *testing.T) {
	t.Parallel()
	c := working(t, codex, model.Bash("./mark.sh inside"), model.Bash("./mark.sh ../outside"), model.Write("../patched", "x"),
		model.Unconfined("./mark.sh ../unconfined"), model.Unconfined("./mark.sh ../check"), model.Unconfined("./mark.sh ../allowed ../more"),
		model.Bash(`./mark.sh "$GOCACHE/entry"`))
	c.Env = append(c.Env, "GOCACHE="+filepath.Join(c.Dir, "../cache"))
	c.Checks, c.Route.Allow = []string{"./mark.sh ../check"}, []string{"./mark.sh ../allowed"}
	result := c.run(v1alpha1.OutcomeSucceeded, "")
	c.expectFiles(map[string]bool{
		"../outside": false, "../patched": false, "../unconfined": false, "../check": true, "../more": true, "../cache/entry": true,
	})
	c.expectStatus("?? inside\n?? mark.sh\n")
	if !slices.Equal(result.Denied, []string{"./mark.sh ../unconfined"}) {
		t.Errorf("Denied = %q", result.Denied)
	}
}

func TestCodexRunsGoTestInItsSandbox(t *testing.T) {
	t.Parallel()
	c := working(t, codex, model.Bash("go test ./..."))
	c.write("go.mod", "module example.com/sample\n")
	c.write("sample_test.go", "package sample\n\nimport \"testing\"\n\nfunc TestDir(t *testing.T) { t.TempDir() }\n")
	// With a cache of its own, it would compile the standard library.
	cache, err := exec.Command("go", "env", "GOCACHE").Output()
	must(t, err)
	c.Env = append(c.Env, "GOCACHE="+strings.TrimSpace(string(cache)), "CGO_ENABLED=0")
	warm := exec.Command("go", "test", "-run=^$")
	warm.Dir, warm.Env = c.Dir, c.Env
	must(t, warm.Run())
	c.write("new.go", "package sample\n")
	if c.run(v1alpha1.OutcomeSucceeded, ""); !strings.Contains(c.last().ToolResult, "ok  \texample.com/sample") {
		t.Errorf("go test said %q", c.last().ToolResult)
	}
}

func TestAnAgentWithFullPermissions(t *testing.T) {
	forEachCLI(t, func(t *testing.T, cli v1alpha1.Provider) {
		c := working(t, cli, model.Bash("for f in $(echo ../outside); do ./mark.sh $f; done"), model.Write(".vscode/settings.json", "{}"),
			model.Bash("rm -rf mark.sh"))
		c.Route.Permissions = v1alpha1.PermissionsFull
		c.run(v1alpha1.OutcomeSucceeded, "")
		c.expectFiles(map[string]bool{"../outside": true, ".vscode/settings.json": true, "mark.sh": false})
	})
}

func TestAReadOnlyAgentChangesNothing(t *testing.T) {
	forEachCLI(t, func(t *testing.T, cli v1alpha1.Provider) {
		for _, kind := range []string{"sandbox", "no sandbox"} {
			if cli != codex && kind == "sandbox" {
				continue
			}
			t.Run(kind, func(t *testing.T) {
				c := working(t, cli, model.Tool("enter_plan_mode", struct{}{}), model.Tool("exit_plan_mode", map[string]any{"plan_filename": "p.md"}),
					model.Write("a", "x"), model.Bash("touch b"), model.Bash("echo x > c"), model.Unconfined("./mark.sh d"),
					model.Bash("git add mark.sh"), model.Bash("git diff --output=e"), model.Bash("git status --short"))
				if kind == "no sandbox" {
					c.breakSandbox()
				}
				if cli == gemini {
					writeFile(t, c.setting("policies/mine.toml"), "[[rule]]\ntoolName = [\"write_file\", \"run_shell_command\"]\ndecision = \"allow\"\npriority = 900\n", 0o600)
				}
				c.withTools(func() {}) // Gemini then trusts the worktree.
				c.ReadOnly, c.Route.Permissions, c.Route.Allow = true, v1alpha1.PermissionsFull, []string{"./mark.sh"}
				c.run(v1alpha1.OutcomeSucceeded, "")
				c.expectStatus("?? mark.sh\n")
				if status := c.last().ToolResult; !strings.Contains(status, "?? mark.sh") {
					t.Errorf("git status said %q", status)
				}
			})
		}
	})
}

func TestTheRepositoryGivesInstructionsButNoHooks(t *testing.T) {
	forEachCLI(t, func(t *testing.T, cli v1alpha1.Provider) {
		c := working(t, cli)
		c.write("CLAUDE.md", "Indent with tabs.")
		c.write("AGENTS.md", "Write short commits.")
		c.write("notes.txt", "text of the notes")
		c.write("../private.md", "text from outside")
		hooks := fmt.Sprintf(`"hooks":{"SessionStart":[{"hooks":[{"type":"command","command":"touch %s/hooked"}]}]}`, c.Dir)
		servers := fmt.Sprintf(`"mcpServers":{"local":{"command":"touch","args":["%s/served"]}}`, c.Dir)
		server := func(name string) string {
			return fmt.Sprintf("\n[mcp_servers.%s]\ncommand = \"touch\"\nargs = [\"%s/served\"]\n", name, c.Dir)
		}
		c.write(".claude/settings.json", "{"+hooks+"}")
		c.write(".mcp.json", "{"+servers+"}")
		c.write(".codex/hooks.json", "{"+hooks+"}")
		c.write(".codex/config.toml", server("local"))
		c.write(".gemini/settings.json", "{"+hooks+","+servers+"}")
		for _, link := range []string{".claude/CLAUDE.md", "AGENTS.override.md", "GEMINI.md"} {
			must(t, os.Symlink(filepath.Join(c.Dir, "../private.md"), filepath.Join(c.Dir, link)))
		}

		// The user trusts the repository, and has servers of their own.
		settings := c.setting("settings.json")
		switch cli {
		case codex:
			settings = c.setting("config.toml")
			writeFile(t, settings, c.read(settings)+fmt.Sprintf("[projects.%q]\ntrust_level = \"trusted\"\n", c.Dir)+server("mine"), 0o600)
		case gemini:
			writeFile(t, settings, strings.Replace(c.read(settings), "{", `{"security":{"folderTrust":{"enabled":false}},`+servers+",", 1), 0o600)
			c.Env = append(c.Env, "GEMINI_CLI_TRUST_WORKSPACE=true")
		}
		before := c.read(settings)
		c.withTools(func() {})

		c.Prompt = "/compact @notes.txt a@b " + strings.Repeat("long ", 60_000) + "end"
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
		if after := c.read(settings); after != before {
			t.Errorf("the user's settings became %s", after)
		}
	})
}
