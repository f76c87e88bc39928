package proc

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"
)

// withoutAdoption makes the test binary find processes as it must where there is no subreaper.
const withoutAdoption = "PROC_TEST_WITHOUT_ADOPTION"

func TestMain(m *testing.M) {
	if os.Getenv(withoutAdoption) == "" {
		if err := AdoptOrphans(); err != nil || !adoption.enabled.Load() {
			fmt.Println("orphans cannot be adopted:", err)
			os.Exit(1)
		}
	}
	os.Exit(m.Run())
}

func eventually(t *testing.T, what string, condition func() bool) {
	t.Helper()
	for deadline := time.Now().Add(20 * time.Second); !condition(); time.Sleep(2 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("timed out waiting until %s", what)
		}
	}
}

// script is a running shell line. It leaves a process that writes its pid to the file "pid".
type script struct {
	*Process
	dir    string
	output bytes.Buffer
}

const (
	sleeper  = `sh -c 'echo $$ >pid; exec sleep 300'`
	stubborn = `sh -c 'trap "" TERM; echo $$ >pid; exec sleep 300'`
	// untilReleased holds the shell until release is called.
	untilReleased = `; until [ -e release ]; do sleep 0.01; done`
)

func startScript(t *testing.T, line string) *script {
	t.Helper()
	s := &script{dir: t.TempDir()}
	var err error
	if s.Process, err = Start(Spec{Argv: Shell(line), Dir: s.dir, Stdout: &s.output, Stderr: &s.output}); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		s.Kill()
		_, _ = s.Wait(context.Background())
	})
	return s
}

func (s *script) release(t *testing.T) {
	t.Helper()
	if err := os.WriteFile(filepath.Join(s.dir, "release"), nil, 0o600); err != nil {
		t.Fatal(err)
	}
	if exit, err := s.Wait(t.Context()); err != nil || !exit.Success() {
		t.Fatalf("Wait = %v, %v; output: %s", exit, err, &s.output)
	}
}

func recorded(t *testing.T, dir string) identity {
	t.Helper()
	var found entry
	eventually(t, "the pid is written", func() (ok bool) {
		data, _ := os.ReadFile(filepath.Join(dir, "pid"))
		pid, _ := strconv.Atoi(strings.TrimSpace(string(data)))
		found, ok = inspect(pid)
		return ok
	})
	t.Cleanup(func() { send(found.identity, true) })
	return found.identity
}

func running(id identity) bool {
	_, ok := id.current()
	return ok
}

func TestExitAndStreams(t *testing.T) {
	var stdout, stderr bytes.Buffer
	input := strings.Repeat("line\n", 200_000)
	exit, err := Run(t.Context(), Spec{
		Argv: Shell(`cat; echo $CREWCTL_OWNER >&2; exit 3`), Mark: "r/w/1",
		Stdin: strings.NewReader(input), Stdout: &stdout, Stderr: &stderr,
	})
	if err != nil || exit.String() != "exit code 3" || stdout.String() != input || stderr.String() != "r/w/1\n" {
		t.Errorf("got %v, %v, %d bytes, %q", exit, err, stdout.Len(), &stderr)
	}
	exit, err = Run(t.Context(), Spec{Argv: Shell(`kill -9 $$`), Stdin: strings.NewReader(input)})
	if err != nil || exit != (Exit{Code: -1, Signal: "SIGKILL"}) {
		t.Errorf("got %v, %v", exit, err)
	}
}

func TestLeftoversEndWithTheProgram(t *testing.T) {
	for name, line := range map[string]string{
		"background job":       sleeper + ` & true`,
		"new session":          `(setsid ` + sleeper + ` >/dev/null 2>&1 &)`,
		"no environment":       `(env -i ` + sleeper + ` >/dev/null 2>&1 &)`,
		"ignores SIGTERM":      `(setsid ` + stubborn + ` &)`,
		"stopped":              `(setsid sh -c 'echo $$ >pid; kill -STOP $$' &)`,
		"child without a mark": `(setsid sh -c 'env -i setsid sleep 300 & echo $! >pid; wait' >/dev/null 2>&1 &)`,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := startScript(t, line+untilReleased+`; echo last words`)
			leftover := recorded(t, s.dir)
			s.release(t)
			if running(leftover) || s.output.String() != "last words\n" {
				t.Errorf("running = %v, output = %q", running(leftover), &s.output)
			}
		})
	}
}

func TestLeftoversWithoutAdoption(t *testing.T) {
	t.Parallel()
	cmd := exec.Command(os.Args[0], "-test.run=^TestLeftoversEndWithTheProgram$|^TestCancel|^TestReap")
	cmd.Env = append(os.Environ(), withoutAdoption+"=1")
	if output, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
}

func TestOrphanInTheMiddleOfExecIsFound(t *testing.T) {
	startScript(t, "sleep 300") // With a rival, nothing is ended for want of another owner.
	for range 100 {
		if _, err := Run(t.Context(), Spec{Argv: Shell(`setsid env env sleep 300 &`), Mark: "exec-race"}); err != nil {
			t.Fatal(err)
		}
	}
	if left, err := Reap(t.Context(), "exec-race"); err != nil || len(left) > 0 {
		t.Errorf("left behind: %v, %v", left, err)
	}
}

func TestOrphanWithNoTraceIsLeftToItsLastPossibleOwner(t *testing.T) {
	other := startScript(t, "true"+untilReleased)
	owner := startScript(t, `(env -i setsid `+sleeper+` >/dev/null 2>&1 &)`+untilReleased)
	orphan := recorded(t, owner.dir)
	other.release(t)
	if !running(orphan) {
		t.Fatal("another program's end killed it")
	}
	owner.release(t)
	if running(orphan) {
		t.Error("it outlived its owner")
	}
}

func TestOutputPipeProvesOwnership(t *testing.T) {
	startScript(t, "sleep 300")
	owner := startScript(t, `(env -i setsid `+sleeper+` &)`+untilReleased)
	orphan := recorded(t, owner.dir)
	owner.release(t)
	if running(orphan) {
		t.Error("it outlived its owner")
	}
}

func TestCancelAsksFirstUnlessForced(t *testing.T) {
	for cause, want := range map[error]Exit{context.Canceled: {Code: 7}, ErrForce: {Code: -1, Signal: "SIGKILL"}} {
		s := startScript(t, `trap "exit 7" TERM; echo $$ >pid; kill -STOP $$; while :; do :; done`)
		recorded(t, s.dir)
		ctx, cancel := context.WithCancelCause(t.Context())
		cancel(cause)
		if exit, err := s.Wait(ctx); exit != want || !errors.Is(err, cause) {
			t.Errorf("%v: got %v, %v; want %v", cause, exit, err, want)
		}
	}
}

func TestChildrenOfOtherCodeAreLeftAlone(t *testing.T) {
	s := startScript(t, "true"+untilReleased)
	var commands []*exec.Cmd
	for i := range 20 {
		cmd := exec.Command("sh", "-c", "read line; exit 4")
		cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: i%2 == 0}
		stdin, err := cmd.StdinPipe()
		if err = errors.Join(err, cmd.Start()); err != nil {
			t.Fatal(err)
		}
		if child, _ := inspect(cmd.Process.Pid); s.owns(child) {
			t.Error("a child of os/exec is taken for an orphan")
		}
		_ = stdin.Close()
		eventually(t, "it is a zombie", func() bool { e, _ := inspect(cmd.Process.Pid); return e.dead })
		commands = append(commands, cmd)
	}
	reapZombies()
	for _, cmd := range commands {
		if err := cmd.Wait(); cmd.ProcessState.ExitCode() != 4 {
			t.Errorf("the exit status was lost: %v", err)
		}
	}
}

func TestOrphanWithAnotherMarkSurvivesAndIsReaped(t *testing.T) {
	s := startScript(t, "true"+untilReleased)
	dir := leave(t, "runner/git", `setsid `+sleeper+` &`)
	orphan := recorded(t, dir)
	s.release(t)
	if !running(orphan) {
		t.Fatal("it was killed as a stray")
	}
	send(orphan, true)
	eventually(t, "the zombie is reaped", func() bool { _, exists := inspect(orphan.pid); return !exists })
}

// leave runs a line as an earlier runner would have, and returns its directory.
func leave(t *testing.T, mark, line string) string {
	t.Helper()
	cmd := exec.Command("sh", "-c", line)
	cmd.Dir, cmd.Env = t.TempDir(), append(os.Environ(), MarkVariable+"="+mark)
	if err := cmd.Run(); err != nil {
		t.Fatal(err)
	}
	return cmd.Dir
}

func TestReapEndsOnlyWhatIsUnderThePrefix(t *testing.T) {
	prefix := fmt.Sprint("runner-", os.Getpid())
	direct := recorded(t, leave(t, prefix, `setsid `+sleeper+` &`))
	unmarked := recorded(t, leave(t, prefix+"/w/1", `sh -c 'env -i setsid sleep 300 & echo $! >pid; wait' &`))
	neighbour := recorded(t, leave(t, prefix+"0/w/1", sleeper+` &`))

	found, err := Find(prefix)
	if err != nil || len(found) != 3 || !slices.ContainsFunc(found, func(f Found) bool { return f.Mark == prefix+"/w/1" }) {
		t.Fatalf("Find = %v, %v", found, err)
	}
	if found, err = Reap(t.Context(), prefix); err != nil || len(found) != 3 {
		t.Errorf("Reap = %v, %v", found, err)
	}
	if running(direct) || running(unmarked) || !running(neighbour) {
		t.Errorf("running: direct %v, unmarked %v, neighbour %v", running(direct), running(unmarked), running(neighbour))
	}
	if _, err := Find(""); err == nil {
		t.Error("an empty prefix was accepted")
	}
}

func TestReusedPIDIsNotSignalled(t *testing.T) {
	s := startScript(t, "true"+untilReleased)
	send(identity{pid: s.leader.pid, born: s.leader.born - 1}, true)
	s.release(t)
}

func TestConcurrentProgramsDoNotHarmEachOther(t *testing.T) {
	var group sync.WaitGroup
	for range 8 {
		group.Go(func() {
			for range 10 {
				line := `pid=$(env -i setsid sleep 300 >/dev/null 2>&1 & echo $!); sleep 0.02; grep -q '^State:.[RSD]' /proc/$pid/status`
				if exit, err := Run(t.Context(), Spec{Argv: Shell(line)}); err != nil || !exit.Success() {
					t.Errorf("got %v, %v", exit, err)
				}
			}
		})
	}
	group.Wait()
	eventually(t, "no orphan is left", func() bool {
		return !slices.ContainsFunc(childrenOf(os.Getpid()), func(pid int) bool { return commandOf(pid) == "sleep 300" })
	})
}

func TestCPUCountsOrphans(t *testing.T) {
	s := startScript(t, `(setsid sh -c 'while :; do :; done' &); exec sleep 300`)
	eventually(t, "the orphan's time shows", func() bool {
		own, children := s.CPUSplit()
		return children > 50*time.Millisecond && own < children
	})
}

func TestLookPath(t *testing.T) {
	dir := t.TempDir()
	tool := filepath.Join(dir, "tool")
	if err := os.WriteFile(tool, nil, 0o700); err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct{ name, path, wantErr string }{
		{"tool", "/nowhere:" + dir, ""},
		{"./tool", "", ""},
		{"tool", dir + ":.", ""},
		{"tool", ".:" + dir, "relative PATH entry"},
		{"tool", ":" + dir, "relative PATH entry"},
		{"sh", dir, "not found"},
	} {
		got, err := LookPath(c.name, []string{"PATH=/bin", "PATH=" + c.path}, dir)
		if c.wantErr == "" && got != tool || c.wantErr != "" && !strings.Contains(fmt.Sprint(err), c.wantErr) {
			t.Errorf("%+v: got %q, %v", c, got, err)
		}
	}
}

func BenchmarkRun(b *testing.B) {
	var output bytes.Buffer
	for b.Loop() {
		if _, err := Run(b.Context(), Spec{Argv: []string{"true"}, Stdout: &output}); err != nil {
			b.Fatal(err)
		}
	}
}

func BenchmarkPlainExec(b *testing.B) {
	for b.Loop() {
		if _, err := exec.Command("true").Output(); err != nil {
			b.Fatal(err)
		}
	}
}
