package home

import (
	"os"
	"path/filepath"
)

const repositoryName = "repository"

// Repository returns the repository of a Team that names none, as one from kubectl may: the one at whose root the state
// directory lies, or else the one last given to NoteRepository. It is "" if there is neither.
func (h Home) Repository() string {
	if root, found := nearest(filepath.Dir(h.Dir), ".git"); found && filepath.Join(root, dirName) == h.Dir {
		return root
	}
	noted, _ := os.ReadFile(h.path(repositoryName))
	return string(noted)
}

// NoteRepository records the repository that holds cwd, if one does.
func (h Home) NoteRepository(cwd string) error {
	cwd, err := filepath.EvalSymlinks(cwd)
	if root, found := nearest(cwd, ".git"); err == nil && found && root != h.Repository() {
		return h.replace(repositoryName, []byte(root))
	}
	return err
}
