package workspace

import "testing"

func TestSoleCopies(t *testing.T) {
	f := newFixture(t)
	f.git(f.repo, "checkout", "--quiet", "--detach")
	f.commit(f.repo)
	expect := func(when string, want ...string) {
		t.Helper()
		refs, err := f.run.SoleCopies()
		f.must(err)
		f.equal("the sole copies "+when, refs, want)
	}
	f.begin()
	expect("of a base that is on no branch")
	f.finish("a")
	expect("before the branch has the result", f.run.ref("result"), f.run.ref("saved", "a-2f31197f", "1"))
	f.publish()
	expect("once it has")
	failed := f.job("b", 1).save("b", "b\n")
	expect("after an attempt that did not land", failed.Ref)
	f.git(f.repo, "tag", "rescued", failed.Ref)
	expect("once that has a tag")
}

func TestForgetRemovesOnlyTheRunsRefs(t *testing.T) {
	f := newFixture(t).begin()
	merge := f.finish("a")
	f.publish()
	_, err := f.run.Run("demo", "run10").Begin("")
	f.must(err)
	f.write(f.run.gitDir, f.run.ref("result")+".lock", f.base.ID+"\n")
	f.must(f.run.Forget())
	f.equal("the refs", f.git(f.repo, "for-each-ref", "--format=%(refname)"),
		"refs/crewctl/demo/run10/base\nrefs/crewctl/demo/run10/result\nrefs/heads/crewctl/demo\nrefs/heads/main")
	f.equal("the branch", f.id("crewctl/demo"), merge.ID)
	f.must(f.run.Forget())
}
