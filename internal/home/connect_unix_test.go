//go:build unix

package home_test

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/shirou/gopsutil/v4/process"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"crewctl.dev/crewctl/internal/filestore/disk"
	"crewctl.dev/crewctl/internal/home"
	"crewctl.dev/crewctl/internal/localserver"
)

// TestMain lets Connect start this binary as the server.
func TestMain(m *testing.M) {
	if len(os.Args) < 2 || os.Args[1] != "serve" {
		os.Exit(m.Run())
	}
	server, err := localserver.Start(context.Background(), home.Home{Dir: os.Getenv(home.DirVariable)})
	if err == nil {
		<-server.StopRequested()
		err = server.Close()
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func newHome(t testing.TB) home.Home {
	h := home.Home{Dir: filepath.Join(t.TempDir(), ".crewctl")}
	t.Cleanup(func() { require.NoError(t, h.Stop(context.Background())) })
	return h
}

func serverPID(t testing.TB, h home.Home) int {
	text, err := os.ReadFile(filepath.Join(h.Dir, "server.pid"))
	require.NoError(t, err)
	pid, err := strconv.Atoi(strings.TrimSpace(string(text)))
	require.NoError(t, err)
	return pid
}

func connect(t testing.TB, h home.Home) int {
	config, err := h.Connect(t.Context())
	require.NoError(t, err)
	_, err = home.ReadFaults(t.Context(), config)
	require.NoError(t, err)
	return serverPID(t, h)
}

func alive(pid int) bool {
	status, err := (&process.Process{Pid: int32(pid)}).Status()
	return err == nil && status[0] != process.Zombie
}

func awaitExit(t *testing.T, pid int) {
	require.Eventually(t, func() bool { return syscall.Kill(pid, 0) != nil }, 30*time.Second, 2*time.Millisecond)
}

func crash(t *testing.T, pid int) {
	require.NoError(t, syscall.Kill(pid, syscall.SIGKILL))
	awaitExit(t, pid)
}

func editAnnouncement(t *testing.T, h home.Home, field string, value any) {
	path := filepath.Join(h.Dir, "server.json")
	data, err := os.ReadFile(path)
	require.NoError(t, err)
	var fields map[string]any
	require.NoError(t, json.Unmarshal(data, &fields))
	require.Contains(t, fields, field)
	fields[field] = value
	data, err = json.Marshal(fields)
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(path, data, 0o600))
}

func TestManyCallersShareOneQuietDetachedServer(t *testing.T) {
	h := newHome(t)
	var group sync.WaitGroup
	for range 16 {
		group.Go(func() {
			_, err := h.Connect(t.Context())
			assert.NoError(t, err)
		})
	}
	group.Wait()
	pid := serverPID(t, h)
	session, err := unix.Getsid(pid)
	require.NoError(t, err)
	require.Equal(t, pid, session)
	cwd, err := (&process.Process{Pid: int32(pid)}).Cwd()
	require.NoError(t, err)
	require.Equal(t, "/", cwd)

	require.NoError(t, h.Stop(t.Context()))
	require.False(t, alive(pid))
	log, err := os.ReadFile(filepath.Join(h.Dir, "server.log"))
	require.NoError(t, err)
	require.Regexp(t, `^\S+ starting .*\n$`, string(log))
}

func TestConnectWaitsForAServerThatIsExiting(t *testing.T) {
	h := newHome(t)
	require.NoError(t, h.Prepare())
	exiting, err := localserver.Start(t.Context(), h)
	require.NoError(t, err)
	require.True(t, exiting.StopIfIdle(0))
	before, _ := exiting.IdleSince()
	go func() {
		assert.Eventually(t, func() bool { since, _ := exiting.IdleSince(); return since.After(before) }, 30*time.Second, time.Millisecond)
		assert.NoError(t, exiting.Close())
	}()
	require.NotEqual(t, os.Getpid(), connect(t, h))
}

func TestFailedStartGivesItsCause(t *testing.T) {
	h := newHome(t)
	require.NoError(t, os.MkdirAll(h.StoreDir(), 0o700))
	require.NoError(t, os.WriteFile(filepath.Join(h.StoreDir(), "store.json"), []byte(`{"format":99}`), 0o600))
	_, err := h.Connect(t.Context())
	require.ErrorContains(t, err, "format 99")
}

func TestReviveRestartsOnlyACrashedServer(t *testing.T) {
	h := newHome(t)
	require.ErrorIs(t, h.Revive(t.Context()), home.ErrGone)
	require.NoError(t, h.Stop(t.Context()))
	require.NoDirExists(t, h.Dir)

	config, err := h.Connect(t.Context())
	require.NoError(t, err)
	first := serverPID(t, h)
	require.NoError(t, h.Revive(t.Context()))
	require.Equal(t, first, serverPID(t, h))

	crash(t, first)
	require.NoError(t, h.Revive(t.Context()))
	_, err = home.ReadFaults(t.Context(), config)
	require.NoError(t, err)

	require.NoError(t, h.Stop(t.Context()))
	require.ErrorIs(t, h.Revive(t.Context()), home.ErrStopped)

	crash(t, connect(t, h))
	require.NoError(t, h.Stop(t.Context()))
	require.ErrorIs(t, h.Revive(t.Context()), home.ErrStopped)

	last := connect(t, h)
	require.NoError(t, os.RemoveAll(h.Dir))
	require.ErrorIs(t, h.Revive(t.Context()), home.ErrGone)
	awaitExit(t, last)
	require.NoDirExists(t, h.Dir)
}

func TestOnlyConnectReplacesAnotherBuild(t *testing.T) {
	h := newHome(t)
	old := connect(t, h)
	editAnnouncement(t, h, "build", "another")
	require.NoError(t, h.Revive(t.Context()))
	require.Equal(t, old, serverPID(t, h))

	upgraded := make(chan struct{})
	var runner sync.WaitGroup
	runner.Go(func() {
		for {
			assert.NoError(t, h.Revive(t.Context()), "an upgrade must not look like a stop")
			select {
			case <-upgraded:
				return
			default:
			}
		}
	})
	current := connect(t, h)
	close(upgraded)
	runner.Wait()
	require.NotEqual(t, old, current)
	require.False(t, alive(old))
	require.Equal(t, current, connect(t, h))
}

func TestStopKillsAHungServer(t *testing.T) {
	t.Parallel()
	h := newHome(t)
	pid := connect(t, h)
	require.NoError(t, syscall.Kill(pid, syscall.SIGSTOP))
	require.NoError(t, h.Stop(t.Context()))
	require.False(t, alive(pid))
	require.ErrorIs(t, h.Revive(t.Context()), home.ErrStopped)
}

func TestStopSparesAProcessThatWasGivenThePID(t *testing.T) {
	t.Parallel()
	h := newHome(t)
	crash(t, connect(t, h))
	bystander := exec.CommandContext(t.Context(), "sleep", "600")
	require.NoError(t, bystander.Start())
	t.Cleanup(func() { require.Error(t, bystander.Wait()) })
	pid := bystander.Process.Pid
	require.NoError(t, os.WriteFile(filepath.Join(h.Dir, "server.pid"), fmt.Append(nil, pid), 0o600))
	editAnnouncement(t, h, "process", map[string]any{"pid": pid, "started": time.Now().Add(-time.Hour)})

	lock, err := disk.Lock(h.StoreDir())
	require.NoError(t, err)
	require.ErrorContains(t, h.Stop(t.Context()), "cannot be identified")
	require.NoError(t, lock.Unlock())
	require.NoError(t, h.Stop(t.Context()))
	require.True(t, alive(pid))
}

func BenchmarkConnect(b *testing.B) {
	h := newHome(b)
	b.Run("cold", func(b *testing.B) {
		for b.Loop() {
			connect(b, h)
			b.StopTimer()
			require.NoError(b, h.Stop(b.Context()))
			b.StartTimer()
		}
	})
	b.Run("running", func(b *testing.B) {
		connect(b, h)
		for b.Loop() {
			_, err := h.Connect(b.Context())
			require.NoError(b, err)
		}
	})
}
