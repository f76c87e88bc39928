package workspace

import (
	"io"
	"slices"
	"strings"
)

// Refs lists the run's refs.
func (r *Run) Refs() ([]string, error) {
	list, err := r.git.run("for-each-ref", "--format=%(refname)", r.ref())
	return strings.Fields(list), err
}

// SoleCopies lists the run's refs that hold work which no branch or tag has.
func (r *Run) SoleCopies() ([]string, error) {
	// git takes a pattern with no wildcard for a folder, and refuses a plain name that is missing.
	unmerged, err := r.git.run("rev-list", "--glob="+r.ref("saved"), "--glob="+r.ref("resul[t]"), "--not",
		"--glob="+r.ref("bas[e]"), "--branches", "--tags", "--remotes")
	if err != nil || unmerged == "" {
		return nil, err
	}
	commits := strings.Fields(unmerged)
	slices.Sort(commits)
	list, err := r.git.run("for-each-ref", "--format=%(objectname) %(refname)", r.ref("saved"), r.ref("result"))
	var refs []string
	for line := range strings.SplitSeq(list, "\n") {
		id, ref, _ := strings.Cut(line, " ")
		if _, found := slices.BinarySearch(commits, id); found {
			refs = append(refs, ref)
		}
	}
	return refs, err
}

// Forget removes the run's refs, and with them its saved work. The result branch stays.
func (r *Run) Forget() error {
	return persist(func() error {
		list, err := r.git.run("for-each-ref", "--format=%(refname) %(objectname)", r.ref())
		if err != nil || list == "" {
			return err
		}
		var deletions strings.Builder
		for line := range strings.SplitSeq(list, "\n") {
			ref, id, _ := strings.Cut(line, " ")
			r.dropStaleLock(move{ref, id, id})
			deletions.WriteString("delete " + line + "\n")
		}
		_, err = r.git.stream(strings.NewReader(deletions.String()), io.Discard, "update-ref", "--no-deref", "--stdin")
		return err
	})
}
