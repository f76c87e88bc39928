package runnerdir

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"crewctl.dev/crewctl/internal/filestore/disk"
	"crewctl.dev/crewctl/internal/layout"
)

// Worktrees returns the folder of the team's worktrees. The first runner chooses it, so that a later one finds them
// whatever its environment is.
func (d Dir) Worktrees() (string, error) {
	root, noted, err := d.FindWorktrees()
	if err != nil || noted {
		return root, err
	}
	return root, disk.ReplaceFile(d.worktreesNote(), []byte(root))
}

// FindWorktrees is Worktrees, but writes nothing. noted is false if no runner has chosen yet.
func (d Dir) FindWorktrees() (root string, noted bool, err error) {
	name := layout.WorktreesName(d.stateDir, d.team.Namespace, d.team.Name)
	note, err := os.ReadFile(d.worktreesNote())
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return "", false, err
	}
	// In a copy of a state directory, the note is about the worktrees of the original.
	if filepath.Base(string(note)) == name {
		return string(note), true, nil
	}
	all, err := layout.AllWorktrees()
	return filepath.Join(all, name), false, err
}

func (d Dir) worktreesNote() string { return filepath.Join(d.Path, "worktrees") }

// Sweep removes the scratch and temporary files in a folder of worktrees that no runner uses, and then the folder,
// which fails if anything else is in it.
func Sweep(root string) error {
	entries, err := os.ReadDir(root)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name(), layout.ScratchPrefix) || strings.HasPrefix(entry.Name(), disk.TempPrefix) {
			err = errors.Join(err, os.RemoveAll(filepath.Join(root, entry.Name())))
		}
	}
	return errors.Join(err, os.Remove(root))
}
