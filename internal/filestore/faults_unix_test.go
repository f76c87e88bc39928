//go:build unix

package filestore

import (
	"bufio"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"
	"k8s.io/apiserver/pkg/apis/example"
)

const writerVariable = "FILESTORE_TEST_WRITER"

// The child writes until it is killed, and reports each acknowledged write.
func TestKillLosesNothingAcknowledged(t *testing.T) {
	if dir := os.Getenv(writerVariable); dir != "" {
		pods := openPods(t, dir)
		for i := 0; ; i++ {
			pods.mustSet(t, "brief", fmt.Sprint(os.Getpid(), i))
			kept := pods.mustSet(t, "kept", fmt.Sprint(os.Getpid(), i))
			deleted, err := pods.remove(t, "brief")
			require.NoError(t, err)
			fmt.Println(kept.ResourceVersion, deleted.ResourceVersion)
		}
	}
	dir := storeDir(t)
	for round := 1; round <= 10; round++ {
		child := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
		child.Env = append(os.Environ(), writerVariable+"="+dir)
		output, err := child.StdoutPipe()
		require.NoError(t, err)
		require.NoError(t, child.Start())
		var kept, deleted uint64
		for lines, read := bufio.NewScanner(output), 1; lines.Scan(); read++ {
			_, err := fmt.Sscan(lines.Text(), &kept, &deleted)
			require.NoError(t, err, lines.Text())
			if read == 3*round {
				require.NoError(t, child.Process.Kill())
			}
		}
		require.ErrorContains(t, child.Wait(), "killed")

		pods := openPods(t, dir)
		require.Empty(t, pods.store.Unreadable())
		require.GreaterOrEqual(t, pods.table.objects[podKey("kept")].revision, kept)
		require.Greater(t, revisionOf(t, pods.mustSet(t, "next", fmt.Sprint(round))), deleted)
		require.NoError(t, pods.close())
	}
}

// A limit on file size makes the system fail a write part of the way through,
// as a full disk does, and needs no privilege.
func TestFailedWriteNamesItsCauseAndLosesNothing(t *testing.T) {
	pods := openPods(t, storeDir(t))
	acknowledged := pods.mustSet(t, "a", "small")

	var limit syscall.Rlimit
	require.NoError(t, syscall.Getrlimit(syscall.RLIMIT_FSIZE, &limit))
	require.NoError(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &syscall.Rlimit{Cur: 256 << 10, Max: limit.Max}))
	_, err := pods.set(t, "a", strings.Repeat("x", 512<<10))
	require.NoError(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &limit))
	require.ErrorContains(t, err, pods.path("a")+": "+syscall.EFBIG.Error())

	entries, err := os.ReadDir(filepath.Dir(pods.path("a")))
	require.NoError(t, err)
	require.Len(t, entries, 1, "the partial file must not stay")
	want := []example.Pod{*acknowledged, *pods.mustSet(t, "b", "")}
	require.Equal(t, want, pods.list(t))
	require.Equal(t, want, pods.reopen(t).list(t))
}

func TestReadOnlyDirectoryNamesItsCauseAndLosesNothing(t *testing.T) {
	pods := openPods(t, storeDir(t))
	want := []example.Pod{*pods.mustSet(t, "a", "acknowledged")}
	dir, user := filepath.Dir(pods.path("a")), os.Geteuid()

	require.NoError(t, os.Chmod(dir, 0o500))
	if user == 0 {
		const nobody = 65534 // Permissions do not bind root.
		require.NoError(t, syscall.Seteuid(nobody))
	}
	_, updateErr := pods.set(t, "a", "refused")
	_, deleteErr := pods.remove(t, "a")
	require.NoError(t, syscall.Seteuid(user))
	require.NoError(t, os.Chmod(dir, 0o700))

	for _, err := range []error{updateErr, deleteErr} {
		require.ErrorContains(t, err, pods.path("a")+": permission denied")
	}
	require.Equal(t, want, pods.list(t))
	require.Equal(t, want, pods.reopen(t).list(t))
}
