package workspace

import (
	"path/filepath"
	"testing"
)

func TestBranchTakesAFreeName(t *testing.T) {
	for _, test := range []struct {
		taken []string
		want  string
	}{
		{nil, "crewctl/demo"},
		{[]string{"crewctl/demo"}, "crewctl/demo-2"},
		{[]string{"crewctl/demo", "crewctl/demo-2"}, "crewctl/demo-3"},
		{[]string{"crewctl/Demo"}, "crewctl/demo-2"},
		{[]string{"crewctl/demo/mine"}, "crewctl/demo-2"},
		{[]string{"crewctl"}, "crewctl-demo"},
		{[]string{"crewctl", "crewctl-demo/mine"}, "crewctl-demo-2"},
	} {
		t.Run(test.want, func(t *testing.T) {
			f := newFixture(t).begin()
			for _, branch := range test.taken {
				f.git(f.repo, "branch", branch)
			}
			f.equal("the branch", f.publish(), test.want)
			merge := f.finish("a")
			f.equal("the branch after a restart", f.begin().publish(), test.want)
			f.equal("its tip", f.id(heads+test.want), merge.ID)
			for _, branch := range test.taken {
				f.equal(branch, f.id(heads+branch), f.base.ID)
			}
		})
	}
}

func TestBranchThatSomeoneTookStaysTheirs(t *testing.T) {
	for name, take := range map[string]func(*fixture){
		"checked out":           func(f *fixture) { f.git(f.repo, "checkout", "--quiet", "crewctl/demo") },
		"checked out elsewhere": func(f *fixture) { f.git(f.repo, "worktree", "add", filepath.Join(f.root, "other"), "crewctl/demo") },
		"moved":                 func(f *fixture) { f.git(f.repo, "branch", "--force", "crewctl/demo", f.commit(f.repo)) },
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t).begin()
			f.publish()
			take(f)
			theirs := f.id("crewctl/demo")
			merge := f.finish("a")
			f.equal("the branch", f.publish(), "crewctl/demo-2")
			f.equal("the branch after a restart", f.begin().publish(), "crewctl/demo-2")
			f.equal("its tip", f.id("crewctl/demo-2"), merge.ID)
			f.equal("their branch", f.id("crewctl/demo"), theirs)
		})
	}
}

func TestDeletedBranchComesBack(t *testing.T) {
	f := newFixture(t).begin()
	f.git(f.repo, "branch", "-D", f.publish())
	merge := f.finish("a")
	f.equal("the branch", f.publish(), "crewctl/demo")
	f.equal("its tip", f.id("crewctl/demo"), merge.ID)
}

func TestAnotherRunLeavesTheBranch(t *testing.T) {
	f := newFixture(t).begin()
	merge := f.finish("a")
	f.publish()
	f.run = f.run.Run("demo", "run2")
	_, err := f.run.Begin("")
	f.must(err)
	f.equal("the second run's branch", f.publish(), "crewctl/demo-2")
	f.equal("the first run's branch", f.id("crewctl/demo"), merge.ID)
}

func TestHalfCommittedPublishKeepsTheBranch(t *testing.T) {
	f := newFixture(t).begin()
	f.publish()
	// A killed git moved the branch, but not the note of where crewctl put it. Then more work landed.
	f.git(f.repo, "update-ref", heads+"crewctl/demo", f.finish("a").ID)
	merge := f.finish("b")
	f.equal("the branch", f.begin().publish(), "crewctl/demo")
	f.equal("its tip", f.id("crewctl/demo"), merge.ID)
}

func TestBranchThatWasMovedBackStaysThere(t *testing.T) {
	f := newFixture(t).begin()
	first := f.finish("a")
	f.finish("b")
	f.git(f.repo, "branch", "--force", f.publish(), first.ID)
	f.finish("c")
	f.equal("the branch", f.publish(), "crewctl/demo-2")
	f.equal("their branch", f.id("crewctl/demo"), first.ID)
}
