package workspace

import (
	"os"
	"path/filepath"
	"testing"
)

// wholeRun lands two tasks that ran side by side, and checks the result and that the user's checkout is as it was.
func (f *fixture) wholeRun() {
	f.Helper()
	checkout := func() []string {
		index, _ := os.ReadFile(f.git(f.repo, "rev-parse", "--path-format=absolute", "--git-path", "index"))
		return []string{string(index), f.id("HEAD"), f.git(f.repo, "config", "--list")}
	}
	before := checkout()
	f.begin().publish()
	a, b := f.job("a", 1), f.job("b", 1)
	f.equal("the worktree is whole", exists(a.Dir, "src/main.c"), true)
	a.land(a.save("a", "a\n").Work)
	merge := b.land(b.save("src/b", "b\n").Work)
	f.must(a.Reset(merge))
	f.equal("what an idle agent leaves", (&job{f, a.Worktree, Claim{Attempt: attemptAt("idle", 1)}, merge}).save(), Saved{})
	f.must(a.Remove())
	f.must(b.Remove())
	f.equal("the changes on the branch", f.git(f.repo, "diff-tree", "-r", "--name-status", f.base.ID, f.publish()), "A\ta\nA\tsrc/b")
	f.equal("the user's checkout", checkout(), before)
	f.git(f.repo, "fsck", "--strict")
}

func TestUsersSettings(t *testing.T) {
	for name, settings := range map[string]string{
		"signing":        "[commit]\ngpgSign = true\n[gpg]\nprogram = false\n[merge]\nverifySignatures = true\n",
		"autocrlf":       "[core]\nautocrlf = true\nsafecrlf = true\n",
		"diff and merge": "[diff]\nnoprefix = true\nexternal = false\n[color]\nui = always\n[merge]\nff = only\n",
		"no advice":      "[advice]\naddEmbeddedRepo = false\n[status]\nshowUntrackedFiles = no\n[clean]\nrequireForce = true\n",
		"split index":    "[core]\nsplitIndex = true\nuntrackedCache = true\n[feature]\nmanyFiles = true\n",
		"explicit bare":  "[safe]\nbareRepository = explicit\n",
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			f.write(f.root, ".gitconfig", settings)
			f.wholeRun()
		})
	}
}

func TestUsersRepositories(t *testing.T) {
	clone := func(args ...string) func(*fixture) {
		return func(f *fixture) {
			f.commit(f.repo)
			f.git(f.root, append([]string{"clone", "--quiet", "file://" + f.repo, "clone"}, args...)...)
			f.repo = filepath.Join(f.root, "clone")
		}
	}
	for name, arrange := range map[string]func(*fixture){
		"sparse checkout": func(f *fixture) { f.git(f.repo, "sparse-checkout", "set", "--sparse-index", "docs") },
		"shallow clone":   clone("--depth=1"),
		"bare":            clone("--bare"),
		"linked worktree": func(f *fixture) {
			f.git(f.repo, "worktree", "add", "--quiet", "../linked")
			f.repo = filepath.Join(f.root, "linked")
			f.commit(f.repo)
		},
		"variables of a hook": func(f *fixture) {
			f.env = append(f.env, "GIT_DIR="+filepath.Join(f.repo, ".git"), "GIT_INDEX_FILE="+filepath.Join(f.repo, ".git", "index"))
		},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			arrange(f)
			f.wholeRun()
			f.equal("the base", f.base.ID, f.id("HEAD"))
		})
	}
	t.Run("SHA-256", func(t *testing.T) {
		f := newFixture(t, "--object-format=sha256")
		f.wholeRun()
		f.equal("the length of an id", len(f.tip().ID), 64)
	})
}

func TestHooksDoNotRun(t *testing.T) {
	f := newFixture(t)
	for _, hook := range []string{"pre-commit", "commit-msg", "post-commit", "post-checkout", "post-merge", "post-index-change", "reference-transaction"} {
		f.write(f.repo, ".git/hooks/"+hook, "#!/bin/sh\ntouch \"$HOME/ran\"\nexit 1\n")
	}
	f.wholeRun()
	f.equal("a hook ran", exists(f.root, "ran"), false)
}

func TestIdentity(t *testing.T) {
	for settings, want := range map[string]string{
		"":                     fallbackIdentity,
		"[user]\nname = Ada\n": fallbackIdentity,
		"[user]\nname = Ada\nemail = ada@example.com\n": "Ada <ada@example.com>",
	} {
		t.Run(want, func(t *testing.T) {
			f := newFixture(t)
			f.write(f.root, ".gitconfig", settings)
			f.equal("the author", f.git(f.repo, "log", "-1", "--format=%an <%ae>", f.begin().finish("a").ID), want)
		})
	}
}

func TestLineEndsThatWereCommittedStay(t *testing.T) {
	f := newFixture(t)
	f.write(f.repo, "windows.txt", "one\r\ntwo\r\n")
	f.commit(f.repo)
	f.write(f.root, ".gitconfig", "[core]\nautocrlf = input\n")
	f.wholeRun()
}
