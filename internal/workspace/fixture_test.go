package workspace

import (
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
)

// fixture is a user's repository with one commit, and a home of its own.
type fixture struct {
	*testing.T
	root, repo string
	env        []string
	run        *Run
	base       Commit
}

func newFixture(t *testing.T, initArgs ...string) *fixture {
	t.Parallel()
	root, err := filepath.EvalSymlinks(t.TempDir())
	f := &fixture{T: t, root: root, repo: filepath.Join(root, "repo")}
	f.must(err)
	f.env = []string{"PATH=" + os.Getenv("PATH"), "HOME=" + root, "GIT_CONFIG_NOSYSTEM=1"}
	f.git(root, append([]string{"init", "--quiet", "--initial-branch=main", "repo"}, initArgs...)...)
	f.write(f.repo, "README.md", "one\n", "src/main.c", "main\n", ".gitignore", "*.log\n")
	f.commit(f.repo)
	return f
}

func (f *fixture) must(err error) {
	f.Helper()
	if err != nil {
		f.Fatal(err)
	}
}

func (f *fixture) equal(what string, got, want any) {
	f.Helper()
	if !reflect.DeepEqual(got, want) {
		f.Fatalf("%s = %#v, want %#v", what, got, want)
	}
}

func (f *fixture) git(dir string, args ...string) string {
	f.Helper()
	command := exec.Command("git", append([]string{"-c", "user.name=test", "-c", "user.email=test@example.com"}, args...)...)
	var stderr strings.Builder
	command.Dir, command.Env, command.Stderr = dir, f.env, &stderr
	output, err := command.Output()
	if err != nil {
		f.Fatalf("git %q: %v\n%s", args, err, &stderr)
	}
	return strings.TrimSuffix(string(output), "\n")
}

// write takes pairs of a path and its content.
func (f *fixture) write(dir string, pairs ...string) {
	f.Helper()
	for i := 0; i < len(pairs); i += 2 {
		path := filepath.Join(dir, pairs[i])
		f.must(os.MkdirAll(filepath.Dir(path), 0o755))
		f.must(os.WriteFile(path, []byte(pairs[i+1]), 0o755))
	}
}

func (f *fixture) commit(dir string) string {
	f.Helper()
	f.git(dir, "add", "--all")
	f.git(dir, "commit", "--quiet", "--allow-empty", "--message", "Change")
	return f.git(dir, "rev-parse", "HEAD")
}

func exists(path ...string) bool {
	_, err := os.Lstat(filepath.Join(path...))
	return err == nil
}

// begin opens the run as a new process would.
func (f *fixture) begin() *fixture {
	f.Helper()
	repository, err := Open(f.repo, f.env)
	f.must(err)
	f.Cleanup(repository.Close)
	f.run = repository.Run("demo", "run1")
	f.base, err = f.run.Begin("")
	f.must(err)
	return f
}

func (f *fixture) tip() Commit {
	f.Helper()
	tip, err := f.run.Tip()
	f.must(err)
	return tip
}

func (f *fixture) id(revision string) string {
	f.Helper()
	return f.git(f.repo, "rev-parse", "--verify", revision)
}

func (f *fixture) files(revision string) []string {
	f.Helper()
	return fields(f.git(f.repo, "ls-tree", "-r", "-z", "--name-only", revision))
}

// kept reports whether a ref of crewctl's reaches a file with this line.
func (f *fixture) kept(line string) bool {
	f.Helper()
	return strings.Contains(f.git(f.repo, "log", "--patch", "-m", "--glob=refs/crewctl/*")+"\n", "\n+"+line+"\n")
}

func (f *fixture) publish() string {
	f.Helper()
	branch, err := f.run.Publish()
	f.must(err)
	return branch
}

// job is an attempt that holds its claim, and whose agent has a worktree.
type job struct {
	*fixture
	*Worktree
	claim Claim
	start Commit
}

func attemptAt(task string, number int32) Attempt {
	return Attempt{Task: task, Key: task, Object: "uid-" + task, Number: number}
}

func (f *fixture) job(task string, number int32) *job {
	f.Helper()
	claim, err := f.run.Claim(attemptAt(task, number))
	f.must(err)
	j := &job{fixture: f, claim: claim, start: f.tip()}
	j.Worktree, err = f.run.AddWorktree(filepath.Join(f.root, "trees", task+"-"+string('0'+number)), "worker", j.start)
	f.must(err)
	f.must(j.FinishSetup(nil))
	j.HandOver()
	return j
}

// save writes pairs of a path and its content, and saves the attempt.
func (j *job) save(pairs ...string) Saved {
	j.Helper()
	j.write(j.Dir, pairs...)
	saved, err := j.Save(j.claim.Attempt, j.start, "Work")
	j.must(err)
	return saved
}

func (j *job) tryLanding(work Commit) (Commit, []string, error) {
	return j.fixture.run.Land(j.claim, work, "work", j.Worktree)
}

func (j *job) land(work Commit) Commit {
	j.Helper()
	merge, conflicts, err := j.tryLanding(work)
	j.must(err)
	j.equal("the conflicts", len(conflicts), 0)
	return merge
}

// finish does a whole task, which writes a file of its name.
func (f *fixture) finish(task string) Commit {
	f.Helper()
	j := f.job(task, 1)
	return j.land(j.save(task, task+"\n").Work)
}

// reopen returns the job's worktree as a process finds it that knows nothing of the attempt.
func (j *job) reopen() *Worktree {
	j.Helper()
	records, err := Records(filepath.Dir(j.Dir))
	j.must(err)
	for _, record := range records {
		if record.Dir == j.Dir {
			return j.begin().run.Reopen(record)
		}
	}
	j.Fatal("the worktree has no record")
	return nil
}
