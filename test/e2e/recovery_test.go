//go:build unix

package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	h "crewctl.dev/crewctl/test/harness"
)

// dyingGit is a git that is killed the first time that a runner uses each of its subcommands.
const dyingGit = `#!/bin/sh
case $CREWCTL_OWNER in */git)
	for word; do
		case $word in -* | *[=/]*) ;; *) mkdir "$CONTROL/killed/$PPID.$word" 2> /dev/null && kill -9 $$; break ;; esac
	done
esac
exec "$REAL_GIT" "$@"
`

func TestKilledGitNeverPausesATeam(t *testing.T) {
	t.Parallel()
	w := h.New(t, nil)
	git, err := exec.LookPath("git")
	h.Must(t, err)
	bin, killed := filepath.Join(w.Root, "bin"), filepath.Join(w.Control, "killed")
	w.Write(filepath.Join(bin, "script"), dyingGit)
	w.Exits(0, "install", filepath.Join(bin, "script"), filepath.Join(bin, "git"))
	h.Must(t, os.Mkdir(killed, 0o700))
	w.Env = append(w.Env, "REAL_GIT="+git, "PATH="+bin+":"+os.Getenv("PATH"))

	w.Script("a", `first && { echo half > half.txt; signal there; await go; }; work`)
	w.Begin(`workers: 1, checks: [test -f a.txt], ` + taskA)
	w.AwaitSignal("there")
	killAll(w, "runner")
	w.Completes()
	h.Equal(t, "the result", w.Files("crewctl/demo"), "README.md a.txt half.txt")
	kills, _ := filepath.Glob(filepath.Join(killed, "*.rev-parse"))
	h.Equal(t, "the runners whose first git was killed", len(kills), 2)
}

func TestWorktreeThatWasRemovedDoesNotPauseATeam(t *testing.T) {
	t.Parallel()
	w := h.New(t, nil)
	w.Script("a", `first && { signal there; await go; }; work`)
	w.Begin(taskA)
	w.AwaitSignal("there")
	killAll(w, "serve", "runner")
	h.Must(t, os.RemoveAll(worktreeFolders(w)[0]))
	w.OK("wait", "demo")
	h.Equal(t, "calls", w.Called(), "a a verifier")
}
