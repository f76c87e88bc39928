//go:build agents && linux

package provider_test

import (
	"path/filepath"
	"strings"
	"testing"

	"crewctl.dev/crewctl/api/v1alpha1"
	"crewctl.dev/crewctl/test/model"
)

// This test needs bwrap and socat.
func TestClaudeInItsSandbox(t *testing.T) {
	const piped = "./mark.sh ../piped | cat"
	c := working(t, claude, model.Bash("./mark.sh inside"), model.Bash("./mark.sh ../outside"), model.Unconfined("./mark.sh ../unconfined"),
		model.Bash("./mark.sh ../check1 && ./mark.sh ../check2"), model.Unconfined(piped), model.Bash("./mark.sh ../allowed ../more"),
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

func TestClaudeGetsNoParentSessionAndNoTextInArgv(t *testing.T) {
	c := working(t, claude, model.Bash(`cat /proc/$CLAUDE_PID/cmdline /proc/$CLAUDE_PID/environ | tr '\0' ' '`))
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
