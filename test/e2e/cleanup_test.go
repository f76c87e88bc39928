//go:build unix

package e2e

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"sigs.k8s.io/controller-runtime/pkg/client"

	api "crewctl.dev/crewctl/api/v1alpha1"
	h "crewctl.dev/crewctl/test/harness"
)

const taskA = `tasks: [{name: a, description: Write a.}]`

// startUnfinished starts a team whose agent writes half.txt and then waits. It returns the agent's pid.
func startUnfinished(w *h.World) int {
	w.Script("a", `echo half > half.txt; signal there; await go`)
	w.Begin(taskA)
	return w.AwaitSignal("there")
}

// loseObjects kills a team's hosts and removes its objects behind their back, so that no finalizer runs.
func loseObjects(w *h.World) {
	killAll(w, "serve", "runner")
	for _, resource := range []string{"teams", "tasks", "workers"} {
		h.Must(w.T, os.RemoveAll(filepath.Join(w.StateDir(), "store", resource, "default")))
	}
}

func worktreeFolders(w *h.World) []string {
	folders, _ := filepath.Glob(filepath.Join(w.Home, ".local", "state", "crewctl", "worktrees", "*"))
	return folders
}

func pathExists(path ...string) bool {
	_, err := os.Stat(filepath.Join(path...))
	return err == nil
}

func crewRefs(w *h.World, team string) string { return w.Git("for-each-ref", "refs/crewctl/"+team) }

func teamNames(w *h.World) string {
	return w.OK("get", "teams", "-o", "jsonpath={.items[*].metadata.name}").Stdout
}

func awaitPhase(w *h.World, team string, phase api.TeamPhase) {
	w.AwaitTeam(team, team+" to be "+string(phase), func(s *api.TeamStatus) bool { return s.Phase == phase })
}

func awaitNoRunner(w *h.World) {
	w.Await("the runner to exit", func() bool { return processOf(w, "runner") == 0 })
}

// elsewhere returns the world as someone sees it who has another state directory.
func elsewhere(w *h.World, stateDir string) *h.World {
	other := *w
	other.Env = append([]string{"CREWCTL_STATE_DIR=" + stateDir}, w.Env...)
	w.T.Cleanup(func() { other.OK("cancel", "--all", "--force"); other.OK("stop") })
	return &other
}

func TestCleanupSavesAndRemovesOrphans(t *testing.T) {
	t.Parallel()
	w := h.New(t, nil)
	w.Script("a", `echo half > half.txt
		setsid sh -c 'trap "" TERM; echo $$ > "$CONTROL/signal.stubborn"; exec sleep 600' > /dev/null 2>&1 &
		signal there; await go`)
	w.Begin(taskA)
	agent, stubborn := w.AwaitSignal("there"), w.AwaitSignal("stubborn")
	loseObjects(w)
	bystander := w.Start("env", "CREWCTL_OWNER=crewctl-another/work", "sleep", "600")
	defer func() { _ = bystander.Process.Kill(); bystander.Result() }()
	w.Git("worktree", "add", "--quiet", filepath.Join(w.Root, "mine"))

	h.Contains(t, "the dry run", w.OK("cleanup", "--dry-run").Stdout,
		"would end process", "would save and remove the worktree", "would remove the logs", "would remove the runner's folder")
	h.Equal(t, "all is as it was", w.Alive(agent) && w.Worktrees() == 2 && !w.Saved("half.txt", "half") && pathExists(w.StateDir(), "logs/default/demo"), true)

	h.Contains(t, "the output", w.OK("cleanup").Stdout, "ended process", "to refs/crewctl/demo/", "removed the worktree", "removed the logs")
	h.Equal(t, "an orphan lives", w.Alive(agent) || w.Alive(stubborn), false)
	h.Equal(t, "the bystander lives", w.Alive(bystander.Process.Pid), true)
	h.Equal(t, "the work is saved", w.Saved("half.txt", "half"), true)
	h.Equal(t, "the user's own worktrees", w.Worktrees(), 1)
	h.Equal(t, "folders of worktrees", len(worktreeFolders(w)), 0)
	h.Equal(t, "a folder is left", pathExists(w.StateDir(), "logs/default/demo") || pathExists(w.StateDir(), "runners/default/demo"), false)
	h.Equal(t, "a second cleanup", w.OK("cleanup").Output(), "nothing to clean up\n")
}

func TestCleanupLeavesTeamsThatMayGoOn(t *testing.T) {
	t.Parallel()
	w := h.New(t, nil)
	untouched := func(state string) h.Result {
		t.Helper()
		result := w.OK("cleanup")
		h.Equal(t, "what cleanup did to a "+state+" team", result.Stdout, "")
		h.Equal(t, "worktrees", w.Worktrees(), 1)
		return result
	}
	w.Script("a", `echo half > half.txt; first && { signal there; await go; }; exit 1`)
	w.Begin(`maxAttempts: 1, ` + taskA)
	agent := w.AwaitSignal("there")
	untouched("live")
	h.Equal(t, "the agent lives", w.Alive(agent), true)

	w.OK("suspend", "demo")
	awaitNoRunner(w)
	untouched("paused")

	w.OK("resume", "demo")
	awaitPhase(w, "demo", api.TeamFailed)
	awaitNoRunner(w)
	untouched("failed")

	w.OK("stop")
	w.Write(filepath.Join(w.StateDir(), "store/teams/default/demo.json"), "{")
	h.Contains(t, "the note", untouched("corrupt").Stderr, "kept all of team demo", "demo.json")
	refs := crewRefs(w, "demo")
	h.Contains(t, "the note of prune", w.OK("prune", "--force").Stderr, "kept team demo", "demo.json")
	h.Equal(t, "the refs", crewRefs(w, "demo"), refs)
}

func TestCleanupAfterTheStateDirectoryWasRemoved(t *testing.T) {
	t.Parallel()
	w := h.New(t, nil)
	agent := startUnfinished(w)
	killAll(w, "serve", "runner")
	h.Must(t, os.RemoveAll(w.StateDir()))
	w.OK("cleanup")
	h.Equal(t, "the agent lives", w.Alive(agent), false)
	h.Equal(t, "the work is saved", w.Saved("half.txt", "half"), true)
	h.Equal(t, "worktrees", w.Worktrees()+len(worktreeFolders(w)), 0)
	h.Equal(t, "what prune says", w.OK("prune", "--force").Output(), "nothing to prune\n")
	h.Equal(t, "a state directory was made", pathExists(w.StateDir()), false)
}

func TestCleanupKeepsWhatItCannotSave(t *testing.T) {
	t.Parallel()
	w := h.New(t, nil)
	startUnfinished(w)
	loseObjects(w)
	w.Write(filepath.Join(worktreeFolders(w)[0], "notes.txt"), "A person's.\n")
	gitDir, away := filepath.Join(w.Repo, ".git"), filepath.Join(w.Root, "away")
	h.Must(t, os.Rename(gitDir, away))
	h.Contains(t, "the error", w.Exits(1, h.Binary(), "cleanup").Stderr, "stays, as its work cannot be saved")

	h.Must(t, os.Rename(away, gitDir))
	h.Contains(t, "the note", w.OK("cleanup").Stderr, "files that crewctl did not put there")
	h.Equal(t, "the work is saved", w.Saved("half.txt", "half"), true)
	h.Equal(t, "the person's file stays", pathExists(worktreeFolders(w)[0], "notes.txt"), true)
}

func TestAnotherStateDirectoryIsLeftAlone(t *testing.T) {
	t.Parallel()
	w := h.New(t, nil)
	agent := startUnfinished(w)
	loseObjects(w)
	refs := crewRefs(w, "demo")
	copied := filepath.Join(w.Root, "copy")
	w.Exits(0, "cp", "-R", w.StateDir(), copied)
	other := elsewhere(w, copied)

	// It runs a team of the same name on the same repository, and tidies up after it.
	w.Script("a", "work")
	other.OK("run", "-f", w.Manifest(taskA))
	h.Contains(t, "the output", other.OK("prune", "--force").Stdout, "deleted team demo")
	other.OK("cleanup")
	h.Equal(t, "the refs", crewRefs(w, "demo"), refs)
	h.Equal(t, "the agent lives", w.Alive(agent), true)
	h.Equal(t, "worktrees", w.Worktrees(), 1)
	w.OK("cleanup")
}

func TestPruneDropsSavedWorkOnlyByForce(t *testing.T) {
	t.Parallel()
	w := h.New(t, nil)
	w.Script("bad", `echo half > half.txt; exit 1`)
	w.Script("slow", `work; signal "$CREWCTL_TEAM"; await go`)
	bad, slow := `maxAttempts: 1, tasks: [{name: bad, description: Fail.}]`, `tasks: [{name: slow, description: Wait.}]`
	w.Create(w.NewTeam("done", taskA), w.NewTeam("deleted", taskA), w.NewTeam("failed", bad), w.NewTeam("paused", slow), w.NewTeam("live", slow))
	awaitPhase(w, "done", api.TeamComplete)
	w.OK("rerun", "done")
	awaitPhase(w, "done", api.TeamComplete)
	awaitPhase(w, "deleted", api.TeamComplete)
	awaitPhase(w, "failed", api.TeamFailed)
	w.AwaitSignal("paused")
	w.AwaitSignal("live")
	w.OK("suspend", "paused")
	w.OK("delete", "team", "deleted")
	all, unended, branches := crewRefs(w, ""), crewRefs(w, "live")+crewRefs(w, "paused"), w.Git("branch", "--verbose")

	h.Contains(t, "the dry run", w.OK("prune", "--dry-run", "--force").Stdout, "would delete team done", "would delete team failed", "of team deleted")
	h.Contains(t, "the refusal", w.Exits(2, h.Binary(), "prune", "done", "paused", "--force").Stderr, "crewctl cancel paused")
	h.Contains(t, "the refusal", w.Exits(2, h.Binary(), "prune", "done", "typo").Stderr, `"typo"`)
	h.Equal(t, "the teams", teamNames(w), "done failed live paused")
	h.Equal(t, "the refs", crewRefs(w, ""), all)

	w.OK("prune", "deleted")
	h.Equal(t, "the deleted team's refs", crewRefs(w, "deleted"), "")
	h.Equal(t, "its runner's folder is left", pathExists(w.StateDir(), "runners/default/deleted"), false)
	h.Equal(t, "the teams", teamNames(w), "done failed live paused")

	h.Contains(t, "the note", w.OK("prune").Stderr, "kept failed", "refs/crewctl/failed/", "--force")
	h.Equal(t, "the teams", teamNames(w), "failed live paused")
	h.Equal(t, "the refs of both runs", crewRefs(w, "done"), "")

	w.OK("delete", "team", "failed")
	w.OK("prune")
	h.Equal(t, "the failed work is saved", w.Saved("half.txt", "half"), true)

	w.OK("prune", "--force")
	h.Equal(t, "the failed team's refs", crewRefs(w, "failed"), "")
	h.Equal(t, "the teams", teamNames(w), "live paused")
	h.Equal(t, "their refs", crewRefs(w, "live")+crewRefs(w, "paused"), unended)
	h.Equal(t, "the branches", w.Git("branch", "--verbose"), branches)
}

func TestPruneKeepsTheLastCopyOfAResult(t *testing.T) {
	t.Parallel()
	w := h.New(t, nil)
	w.Begin(taskA)
	w.Git("branch", "-D", w.Completes().Status.Branch)
	h.Contains(t, "the note", w.OK("prune").Stderr, "/result")
	h.Equal(t, "the result is saved", w.Saved("a.txt", "a"), true)
}

func TestPruneKeepsToItsScopeAndLeavesGitOpsTeams(t *testing.T) {
	t.Parallel()
	w := h.New(t, nil)
	scoped := w.NewTeam("scoped", taskA)
	scoped.SetLabels(map[string]string{api.LabelScope: "another"})
	w.Create(scoped)
	h.Must(t, w.Client().Create(context.Background(), w.NewTeam("synced", taskA), client.FieldOwner("kustomize-controller")))
	awaitPhase(w, "scoped", api.TeamComplete)
	awaitPhase(w, "synced", api.TeamComplete)

	h.Contains(t, "the notes", w.OK("prune", "--force").Stderr, "another scope's", "kustomize-controller")
	h.Equal(t, "the teams", teamNames(w), "scoped synced")
	w.OK("prune", "--all")
	h.Equal(t, "the teams", teamNames(w), "synced")
	h.Equal(t, "its refs stay", strings.Contains(crewRefs(w, "synced"), "/result"), true)
}
