// Package tidy removes what teams leave behind: orphans, and the refs of runs that are over. It acts only on what it
// can prove to belong to one state directory.
package tidy

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"crewctl.dev/crewctl/api/v1alpha1"
	"crewctl.dev/crewctl/internal/layout"
	"crewctl.dev/crewctl/internal/proc"
	"crewctl.dev/crewctl/internal/runnerdir"
	"crewctl.dev/crewctl/internal/text"
	"crewctl.dev/crewctl/internal/workspace"
)

// Tidier works on one state directory, which may have been removed.
type Tidier struct {
	StateDir string
	// Env is git's environment.
	Env []string
	// Team returns nil only for a Team that is known to be gone.
	Team func(context.Context, types.NamespacedName) (*v1alpha1.Team, error)
	// DryRun changes nothing.
	DryRun bool
	// Did is told of each thing that is done, or would be. Kept is told what is left alone, and why.
	Did, Kept func(line string)
}

func (t *Tidier) did(done, planned, format string, args ...any) {
	if t.DryRun {
		done = "would " + planned
	}
	t.Did(done + " " + fmt.Sprintf(format, args...))
}

// Cleanup removes the orphans of every team. namespace is one more place to look, should the state directory be gone.
func (t *Tidier) Cleanup(ctx context.Context, namespace string) error {
	teams, err := t.traces(namespace)
	for _, key := range teams {
		if ctx.Err() != nil {
			return ctx.Err()
		}
		if teamErr := t.cleanTeam(ctx, key); teamErr != nil {
			err = errors.Join(err, fmt.Errorf("team %s: %w", key.Name, teamErr))
		}
	}
	return err
}

// traces lists the teams that have a runner's folder, logs or worktrees.
func (t *Tidier) traces(namespace string) (teams []types.NamespacedName, err error) {
	// A state directory may be a folder that holds other things, so a folder counts only if crewctl's files are in it.
	for dir, proof := range map[string]string{layout.Runners(t.StateDir): "runner.lock", layout.AllLogs(t.StateDir): "events.jsonl"} {
		proofs, _ := fs.Glob(os.DirFS(dir), "*/*/"+proof) // The pattern is valid.
		for _, file := range proofs {
			folder := path.Dir(file)
			if info, err := fs.Lstat(os.DirFS(dir), folder); err == nil && info.IsDir() {
				teams = append(teams, types.NamespacedName{Namespace: path.Dir(folder), Name: path.Base(folder)})
			}
		}
	}
	all, err := layout.AllWorktrees()
	if err != nil {
		return teams, err
	}
	folders, err := os.ReadDir(all)
	if errors.Is(err, fs.ErrNotExist) {
		err = nil
	}
	for _, folder := range folders {
		name := folder.Name()[:max(0, strings.LastIndex(folder.Name(), "-"))]
		for _, namespace := range []string{metav1.NamespaceDefault, namespace} {
			if folder.Name() == layout.WorktreesName(t.StateDir, namespace, name) {
				teams = append(teams, types.NamespacedName{Namespace: namespace, Name: name})
			}
		}
	}
	slices.SortFunc(teams, func(a, b types.NamespacedName) int { return cmp.Compare(a.String(), b.String()) })
	return slices.Compact(teams), err
}

// needsWorktrees is true of a team that runs or may go on.
func needsWorktrees(team *v1alpha1.Team) bool {
	return team != nil && (!team.Current() || team.Status.Phase != v1alpha1.TeamComplete && team.Status.Phase != v1alpha1.TeamCancelled)
}

func (t *Tidier) cleanTeam(ctx context.Context, key types.NamespacedName) error {
	dir := runnerdir.For(t.StateDir, key)
	release, err := t.standIn(ctx, dir)
	if errors.Is(err, runnerdir.ErrTaken) {
		return nil
	} else if err != nil {
		return err
	}
	defer release()
	team, err := t.Team(ctx, key)
	if err != nil {
		t.Kept(fmt.Sprintf("all of team %s, which cannot be read: %v", key.Name, err))
		return nil
	}
	// A process that is still there could write to a worktree after it was saved.
	if err := t.endProcesses(ctx, dir, key.Name); err != nil || needsWorktrees(team) {
		return err
	}
	if err := t.removeWorktrees(dir); err != nil || team != nil {
		return err
	}
	return errors.Join(t.removeFolder("logs", layout.Logs(t.StateDir, key.Namespace, key.Name)), t.removeFolder("runner's folder", dir.Path))
}

// standIn takes the place of a team's runner, so that none starts meanwhile. It returns ErrTaken if one lives.
func (t *Tidier) standIn(ctx context.Context, dir runnerdir.Dir) (release func(), err error) {
	_, alive, lockErr := dir.Alive()
	// A runner's lock goes with its folder, which someone may have removed.
	runners, err := proc.Find(dir.RunnerMark())
	if err = errors.Join(lockErr, err); err != nil {
		return nil, err
	}
	if alive || len(runners) > 0 {
		return nil, runnerdir.ErrTaken
	}
	if t.DryRun || missing(t.StateDir) {
		return func() {}, nil
	}
	return dir.Take(ctx)
}

func missing(path string) bool {
	_, err := os.Lstat(path)
	return errors.Is(err, fs.ErrNotExist)
}

func (t *Tidier) endProcesses(ctx context.Context, dir runnerdir.Dir, team string) (err error) {
	var found []proc.Found
	if t.DryRun {
		found, err = proc.Find(dir.WorkMark())
	} else {
		found, err = proc.Reap(ctx, dir.WorkMark())
	}
	if err != nil {
		return err
	}
	for _, process := range found {
		// Arguments may hold secrets.
		program, _, _ := strings.Cut(process.Command, " ")
		t.did("ended", "end", "process %d of team %s (%s)", process.PID, team, text.Line(program, 100))
	}
	return nil
}

func (t *Tidier) removeWorktrees(dir runnerdir.Dir) error {
	root, _, err := dir.FindWorktrees()
	if err != nil {
		return err
	}
	records, err := workspace.Records(root)
	for _, record := range records {
		if removeErr := t.removeWorktree(dir, record); removeErr != nil {
			err = errors.Join(err, fmt.Errorf("the worktree %s stays, as its work cannot be saved: %w", record.Dir, removeErr))
		}
	}
	if err == nil && !t.DryRun && runnerdir.Sweep(root) != nil {
		t.Kept(root + ", which holds files that crewctl did not put there")
	}
	return err
}

func (t *Tidier) removeWorktree(dir runnerdir.Dir, record workspace.Record) error {
	repository, err := workspace.Open(record.Repository, t.Env)
	if err == nil {
		defer repository.Close()
	}
	switch {
	case err != nil && record.Ready && !missing(record.Dir):
		return err
	case t.DryRun:
		t.Did("would save and remove the worktree " + record.Dir)
		return nil
	case err != nil:
		err = record.Discard()
	default:
		err = t.saveAndRemove(dir, repository.Run(record.Team, record.Run).Reopen(record))
	}
	if err == nil {
		t.Did("removed the worktree " + record.Dir)
	}
	return err
}

func (t *Tidier) saveAndRemove(dir runnerdir.Dir, tree *workspace.Worktree) error {
	// Without its record, the ref that is made here could never be pruned.
	if !missing(t.StateDir) {
		if err := dir.NoteRun(tree.Run, tree.Repository, ""); err != nil {
			return err
		}
	}
	ref, err := tree.SaveStray()
	if err != nil {
		return err
	}
	if ref != "" {
		t.Did(fmt.Sprintf("saved the work of %s to %s", tree.Worker, ref))
	}
	return tree.Remove()
}

func (t *Tidier) removeFolder(what, path string) error {
	if missing(path) {
		return nil
	}
	if !t.DryRun {
		if err := os.RemoveAll(path); err != nil {
			return err
		}
	}
	t.did("removed", "remove", "the %s %s", what, path)
	return nil
}
