//go:build agents && linux

package attach

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/shirou/gopsutil/v4/process"

	"crewctl.dev/crewctl/test/harness"
)

// desk is a user with tmux. A second tmux server plays their terminal, so a test reads what they would see.
// The sockets of both are in a folder of the test's own.
type desk struct {
	*harness.World
	temporary string
}

func newDesk(t *testing.T) *desk {
	// The path of a socket must be short.
	temporary, err := os.MkdirTemp("", "desk")
	harness.Must(t, err)
	t.Cleanup(func() { _ = os.RemoveAll(temporary) })
	d := &desk{harness.New(t, nil), temporary}
	d.Env = append(d.Env, "TMUX_TMPDIR="+temporary, "TMPDIR="+temporary, "LANG=C.UTF-8", "SHELL=/bin/sh")
	t.Cleanup(func() {
		if t.Failed() {
			t.Logf("the screen:\n%s\nthe panes: %q", d.screen(), d.titles())
		}
		d.tmux("kill-server")
		d.terminal("kill-server")
	})
	return d
}

func (d *desk) tmux(args ...string) string {
	return strings.TrimSpace(d.Start("tmux", args...).Result().Stdout)
}

func (d *desk) terminal(args ...string) string {
	return d.tmux(append([]string{"-L", "terminal", "-f", os.DevNull}, args...)...)
}

// open runs a program in a new terminal of 80x24.
func (d *desk) open(program ...string) {
	d.terminal(append([]string{
		"set-option", "-g", "status", "off", ";", "set-option", "-s", "exit-empty", "off", ";",
		"new-session", "-d", "-x", "80", "-y", "24", "env", "-u", "TMUX", "-u", "TMUX_PANE",
	}, program...)...)
}

func (d *desk) screen() string { return d.terminal("capture-pane", "-p") }

func (d *desk) sees(parts ...string) {
	d.T.Helper()
	d.Await(fmt.Sprintf("the screen to show %q", parts), func() bool {
		screen := d.screen()
		return !slices.ContainsFunc(parts, func(part string) bool { return !strings.Contains(screen, part) })
	})
}

// titles maps the title of each pane to its id.
func (d *desk) titles() map[string]string {
	ids := map[string]string{}
	for line := range strings.Lines(d.tmux("list-panes", "-a", "-F", "#{pane_id} #{pane_title}")) {
		id, title, _ := strings.Cut(strings.TrimSpace(line), " ")
		ids[title] = id
	}
	return ids
}

// paneShows waits for a pane with this title and text, and returns its id.
func (d *desk) paneShows(title, text string) (id string) {
	d.T.Helper()
	d.Await(fmt.Sprintf("pane %q to show %q", title, text), func() bool {
		id = d.titles()[title]
		return id != "" && strings.Contains(d.tmux("capture-pane", "-p", "-J", "-t", id), text)
	})
	return id
}

func (d *desk) awaitWindows(panesOfEach string) {
	d.T.Helper()
	d.Await("windows of "+panesOfEach+" panes", func() bool {
		return strings.Join(strings.Fields(d.tmux("list-windows", "-F", "#{window_panes}")), " ") == panesOfEach
	})
}

// programs lists the processes of the view's panes: "overview", "worker", or "" for both.
func (d *desk) programs(kind string) []*process.Process {
	return slices.DeleteFunc(d.Processes(), func(p *process.Process) bool {
		line, _ := p.Cmdline()
		name, _ := p.Name()
		return strings.HasPrefix(name, "tmux") || !strings.Contains(line, " attach-pane "+kind)
	})
}

func (d *desk) awaitNothingLeft(sessions string) {
	d.T.Helper()
	d.Await("the view to be gone", func() bool {
		files, _ := filepath.Glob(filepath.Join(d.temporary, "crewctl-attach*"))
		return len(files) == 0 && len(d.programs("")) == 0 && d.tmux("list-sessions", "-F", "#{session_name}") == sessions
	})
}

// hold is an agent that waits without using the processor.
const hold = `echo "output of $CREWCTL_TASK"; mkfifo "$CONTROL/gate.$CREWCTL_TASK"; signal "$CREWCTL_TASK"; read -r _ < "$CONTROL/gate.$CREWCTL_TASK"; work`

func (d *desk) release(task string) {
	d.AwaitSignal(task)
	d.Write(filepath.Join(d.Control, "gate."+task), "\n")
}

func TestAttachShowsTwentyWorkersInASmallTerminal(t *testing.T) {
	d := newDesk(t)
	d.Script("executor", hold)
	var tasks []string
	for i := range 20 {
		tasks = append(tasks, fmt.Sprintf("{name: t%d, description: Work.}", i))
	}
	d.Begin("workers: 2, tasks: [" + strings.Join(tasks, ", ") + "]")
	d.open(harness.Binary(), "attach", "demo")
	d.sees("worker-1: t", "worker-2: t", "output of t", "2 running", "q closes")

	d.OK("scale", "demo", "20")
	everyPaneShowsItsTask := func() {
		for i := range 20 {
			task := fmt.Sprint("t", i)
			d.AwaitSignal(task)
			d.paneShows(d.Calls(task)[0].Worker+": "+task, "output of "+task)
		}
	}
	d.awaitWindows("6 6 6 3")
	everyPaneShowsItsTask()
	d.sees("20 running", "[team..5]", "[18..20]")
	t.Logf("the first window:\n%s", d.screen())
	d.terminal("send-keys", "C-b", "n")
	d.sees("worker-6: t", "worker-11: t")
	t.Logf("the second window:\n%s", d.screen())

	harness.Equal(t, "the workers' programs", len(d.programs("worker")), 20)
	for _, relay := range d.programs("worker") {
		connections, err := relay.Connections()
		harness.Must(t, err)
		harness.Equal(t, "the sockets of a worker's pane", len(connections), 1)
		harness.Equal(t, "its TCP port", connections[0].Raddr.Port, 0)
	}

	before := fmt.Sprint(d.titles())
	d.terminal("send-keys", "C-b", "d")
	d.Await("attach to return", func() bool { return d.terminal("list-sessions") == "" })
	d.open("sh", "-c", `"$0" attach demo; echo "attach gave $?"; read -r _`, harness.Binary())
	d.sees("worker-6: t")
	harness.Equal(t, "the panes after attaching again", fmt.Sprint(d.titles()), before)

	d.terminal("resize-window", "-x", "200", "-y", "50")
	d.awaitWindows("21")
	everyPaneShowsItsTask()
	d.terminal("resize-window", "-x", "30", "-y", "10")
	d.awaitWindows(strings.TrimSpace(strings.Repeat("1 ", 21)))
	everyPaneShowsItsTask()

	d.terminal("send-keys", "C-b", "n", "q")
	d.sees("attach gave 0")
	d.awaitNothingLeft("")
	for i := range 20 {
		d.release(fmt.Sprint("t", i))
	}
	d.Completes()
	harness.Equal(t, "the agents' launches, with the verifier's", len(d.Calls()), 21)
}

func TestAttachInsideTmuxFollowsAWorkerAndTouchesNothingElse(t *testing.T) {
	d := newDesk(t)
	d.Write(filepath.Join(d.Home, ".tmux.conf"), "set -g remain-on-exit on\nset -g base-index 1\nset -g pane-base-index 1\n")
	d.Script("a", `printf '\033]2;stolen\007#(touch ran) $(touch ran)\n'; `+hold)
	d.Script("b", hold)
	d.Begin("workers: 1, tasks: [{name: a, description: Work.}, {name: b, description: Work., blockedBy: [a]}]")
	d.open("tmux", "new-session", "-s", "mine", "-n", "shell")
	d.sees("[mine]")
	others := func() string {
		return d.tmux("show-options", "-g", ";", "show-options", "-gw", ";", "show-options", "-s", ";", "show-options", "-t", "mine", ";",
			"list-keys", ";", "show-hooks", "-g", ";", "list-windows", "-t", "mine", "-F", "#{window_layout}")
	}
	before := others()
	attach := func() {
		d.terminal("send-keys", "'"+harness.Binary()+"' attach demo", "Enter")
		d.sees("q closes", "worker-1: ")
	}

	attach()
	pane := d.paneShows("worker-1: a", "]2;stolen�#(touch ran) $(touch ran)")
	d.release("a")
	harness.Equal(t, "the pane of the next task", d.paneShows("worker-1: b", "output of a\n> b, attempt 1\noutput of b"), pane)
	d.OK("scale", "demo", "2")
	d.sees("worker-2: idle")
	d.OK("scale", "demo", "1")
	d.Await("the idle worker's pane to go", func() bool { return len(d.programs("worker")) == 1 })
	d.terminal("send-keys", "C-c")
	d.awaitNothingLeft("mine")
	d.sees("[mine]")

	attach()
	d.paneShows("worker-1: b", "output of b")
	harness.Must(t, d.programs("overview")[0].Kill())
	d.awaitNothingLeft("mine")

	attach()
	d.tmux("kill-session", "-t", d.paneShows("worker-1: b", "output of b"))
	d.awaitNothingLeft("mine")

	attach()
	d.release("b")
	d.sees("Complete", "git merge crewctl/demo")
	t.Logf("at the end:\n%s", d.screen())
	d.OK("delete", "team", "demo")
	d.awaitNothingLeft("mine")
	harness.Equal(t, "the rest of tmux", others(), before)
	harness.Equal(t, "the launches", d.Called(), "a b verifier")
	harness.Equal(t, "the checkout", d.Git("status", "--porcelain"), "")
}

func TestAttachTakesPathsAsText(t *testing.T) {
	d := newDesk(t)
	state := filepath.Join(d.Root, "it's #(touch ran) $(touch ran);")
	d.Env = append(d.Env, "CREWCTL_STATE_DIR="+state)
	t.Cleanup(func() { d.Crewctl("stop") })
	d.Script("a", "echo output of a; work")
	d.OK("run", "-f", d.Manifest("workers: 1, tasks: [{name: a, description: Work.}]"))
	d.open(harness.Binary(), "attach")
	d.sees("Complete", "worker-1: stopped", "output of a")
	harness.Equal(t, "the checkout", d.Git("status", "--porcelain"), "")
}

func TestAttachPointsAtLogsWhereItCannotWork(t *testing.T) {
	d := newDesk(t)
	d.Write(filepath.Join(d.Home, ".tmux.conf"), "set -g destroy-unattached on\n")
	d.Begin("workers: 0")
	harness.Contains(t, "with no terminal", d.Exits(2, harness.Binary(), "attach", "demo").Stderr, "needs a terminal", "crewctl logs demo -f")
	bin := t.TempDir()
	withPath := []string{"PATH=" + bin, harness.Binary(), "attach", "demo"}
	harness.Contains(t, "with no tmux", d.Exits(2, "env", withPath...).Stderr, "neither tmux nor psmux", "crewctl logs demo -f")
	d.awaitNothingLeft("")
	d.open("sh", "-c", `TERM=no-such-terminal "$0" attach demo; echo "attach gave $?"; read -r _`, harness.Binary())
	d.sees("no-such-terminal", "attach gave 1")
	d.awaitNothingLeft("")
	d.terminal("kill-session")

	tmux, err := exec.LookPath("tmux")
	harness.Must(t, err)
	harness.Must(t, os.Symlink(tmux, filepath.Join(bin, "psmux")))
	d.open(withPath...)
	d.sees("0 workers", "q closes")
}

func TestAttachWaitsForAStoppedServer(t *testing.T) {
	d := newDesk(t)
	d.Begin("workers: 0, tasks: [{name: a, description: Work.}]")
	d.open(harness.Binary(), "attach")
	d.sees("0 workers")
	d.OK("stop")
	d.terminal("resize-window", "-x", "6")
	d.sees("Runnin\ng")
	harness.Equal(t, "the server's pid", d.Read(filepath.Join(d.StateDir(), "server.pid")), "")
	d.terminal("resize-window", "-x", "80")
	d.OK("scale", "demo", "1")
	d.sees("Complete", "worker-1: stopped")
}

func TestMain(m *testing.M) { os.Exit(harness.Main(m, nil)) }
