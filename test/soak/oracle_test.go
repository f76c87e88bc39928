//go:build soak && linux

package soak

import (
	"cmp"
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/gofrs/flock"

	"crewctl.dev/crewctl/api/v1alpha1"
	"crewctl.dev/crewctl/test/harness"
)

// The oracle believes the agents' own record, the kernel's locks and git. From crewctl it takes only the claims to test.

// event is a line of the agents' record.
type event struct{ kind, task, launch, detail string }

func (r *round) events(kind string) (events []event) {
	for line := range strings.Lines(r.Read(filepath.Join(r.Control, "record"))) {
		if f := strings.Fields(line); len(f) == 4 && f[0] == kind {
			events = append(events, event{f[0], f[1], f[2], f[3]})
		}
	}
	return events
}

// audit checks the promises on a team that has ended.
func (r *round) audit() {
	r.stopFollowing()
	r.seen["teams ended by "+cmp.Or(r.ending, "completion")]++
	r.auditNoAgent()
	r.auditNothingLeft()
	r.auditNothingLost()
	r.auditNothingTwice()
	if now := r.describeCheckout(); now != r.checkout {
		r.T.Errorf("CHECKOUT TOUCHED: it was\n%s\nand is\n%s", r.checkout, now)
	}
	r.Git("fsck", "--no-dangling")
}

func (r *round) auditNoAgent() {
	paths, _ := filepath.Glob(filepath.Join(r.Control, "lock.*"))
	for _, path := range paths {
		lock := flock.New(path)
		if free, err := lock.TryLock(); !free {
			r.T.Errorf("PROCESS LEFT: the team is at rest, and something holds %s (%v)", filepath.Base(path), err)
		}
		harness.Must(r.T, lock.Close())
	}
}

func (r *round) auditNothingLeft() {
	// It starts a server that was killed, so that the stop is an orderly one.
	r.OK("get", "teams")
	r.OK("stop")
	defer func() {
		for _, pid := range r.find("") {
			r.T.Errorf("PROCESS LEFT: %d %s", pid, commandLine(pid))
		}
	}()
	r.Await("every process to end", func() bool { return len(r.Processes()) == 0 })
	files, _ := filepath.Glob(filepath.Join(r.Home, ".local", "state", "crewctl", "worktrees", "*", "*"))
	entries, _ := filepath.Glob(filepath.Join(r.Repo, ".git", "worktrees", "*"))
	if left := append(files, entries...); len(left) > 0 {
		r.T.Errorf("WORKTREE LEFT: %q", left)
	}
}

func (r *round) auditNothingLost() {
	contents := exec.Command("git", "cat-file", "--batch")
	contents.Dir, contents.Env = r.Repo, r.Env
	contents.Stdin = strings.NewReader(r.Git("rev-list", "--objects", "--no-object-names", "--glob=refs/*") + "\n")
	reachable, err := contents.Output()
	harness.Must(r.T, err)
	lines := map[string]bool{}
	for line := range strings.SplitSeq(string(reachable), "\n") {
		lines[line] = true
	}
	for _, change := range r.events("wrote") {
		r.seen["changes written by agents"]++
		if !lines[change.detail] {
			r.T.Errorf("LOST CHANGE: no ref reaches %s, written for %s", change.detail, change.task)
		}
	}
}

func (r *round) auditNothingTwice() {
	for _, twin := range r.events("twin") {
		r.T.Errorf("TWO AGENTS: launch %s of %s found another alive", twin.launch, twin.task)
	}
	// An agent's last act is to write its launch to <task>.done, so each change of that file on the result is a landing.
	landings := map[string][]string{}
	var task string
	for line := range strings.Lines(r.Git("log", "--first-parent", "--reverse", "--format=", "--patch", "--glob=refs/crewctl/*/result", "--", "*.done")) {
		line = strings.TrimSpace(line)
		if path, isHeader := strings.CutPrefix(line, "+++ b/"); isHeader {
			task = strings.TrimSuffix(path, ".done")
		} else if launch, added := strings.CutPrefix(line, "+"); added {
			landings[task] = append(landings[task], launch)
		}
	}
	latest := map[string]string{}
	for _, launch := range r.events("began") {
		r.seen["launches of agents on tasks"]++
		latest[launch.task] = launch.launch
		if r.Start("git", "cat-file", "-e", launch.detail+":"+launch.task+".done").Result().Code == 0 {
			r.T.Errorf("TASK REDONE: launch %s of %s began on a commit where the task had landed", launch.launch, launch.task)
		}
	}
	for task, launches := range landings {
		r.seen["landings"] += len(launches)
		if len(launches) > 1 {
			r.T.Errorf("LANDED TWICE: %s, by launches %q", task, launches)
		} else if launches[0] != latest[task] {
			r.T.Errorf("SUPERSEDED LANDING: launch %s of %s landed, and %s came after it", launches[0], task, latest[task])
		}
	}
}

// auditComplete tests a team's claim to be complete.
func (r *round) auditComplete(team *v1alpha1.Team) {
	commit := team.Status.Commit
	if tip := r.Git("rev-parse", "refs/heads/"+team.Status.Branch); tip != commit {
		r.T.Fatalf("FALSE COMPLETE: the team names %s, and its branch is at %s", commit, tip)
	}
	r.auditLanded(commit)
}

// auditLanded requires every task to be in a commit, and the check and the reviewer to have passed that commit.
func (r *round) auditLanded(commit string) {
	files := strings.Fields(r.Files(commit))
	for i := range tasksInRound {
		if !slices.Contains(files, fmt.Sprintf("t%d.done", i)) {
			r.T.Fatalf("FALSE COMPLETE: t%d is not in %s", i, commit)
		}
	}
	for _, kind := range []string{"passed", "approved"} {
		if !slices.ContainsFunc(r.events(kind), func(e event) bool { return e.detail == commit }) {
			r.T.Fatalf("FALSE COMPLETE: %s was never %s", commit, kind)
		}
	}
	if slices.Contains(files, "review.txt") {
		r.T.Fatalf("FALSE COMPLETE: what a reviewer wrote is in %s", commit)
	}
}

// leaveWorkInCheckout gives the user a branch, a stash, and changes that are staged, unstaged and untracked.
func (r *round) leaveWorkInCheckout() {
	r.Git("branch", "feature")
	r.Write("edited.txt", "stashed\n")
	r.Git("-c", "user.name=test", "-c", "user.email=test@example.com", "stash", "--quiet")
	r.Write("edited.txt", "staged\n")
	r.Git("add", "edited.txt")
	r.Write("edited.txt", "unstaged\n")
	r.Write("untracked.txt", "untracked\n")
}

func (r *round) describeCheckout() string {
	description := r.Git("for-each-ref", "refs/heads/main", "refs/heads/feature", "refs/stash", "refs/tags") + "\n" +
		r.Git("--no-optional-locks", "status", "--porcelain", "--branch")
	for _, path := range []string{".git/HEAD", ".git/index", ".git/config", ".git/logs/HEAD", "edited.txt", "untracked.txt", "shared.txt"} {
		description += fmt.Sprintf("\n%s: %q", path, r.Read(path))
	}
	return description
}
