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

// GitRoot returns the root of the checkout that holds dir, if one does.
func GitRoot(dir string) (root string, found bool) {
	dir, err := filepath.EvalSymlinks(dir)
	if err != nil {
		return "", false
	}
	return nearest(dir, ".git")
}

// NoteRepository records the repository that holds cwd, if one does.
func (h Home) NoteRepository(cwd string) error {
	if root, found := GitRoot(cwd); found && root != h.Repository() {
		return h.replace(repositoryName, []byte(root))
	}
	return nil
}
