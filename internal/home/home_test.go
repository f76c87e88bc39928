package home_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"crewctl.dev/crewctl/internal/home"
)

func git(t *testing.T, dir string, args ...string) string {
	cmd := exec.Command("git", append([]string{"-C", dir, "-c", "user.name=Test", "-c", "user.email=test@example.com"}, args...)...)
	cmd.Env = []string{"GIT_CONFIG_NOSYSTEM=1"}
	output, err := cmd.CombinedOutput()
	require.NoError(t, err, "%s", output)
	return string(output)
}

func TestLocate(t *testing.T) {
	root, err := filepath.EvalSymlinks(t.TempDir())
	require.NoError(t, err)
	at := func(path string) string { return filepath.Join(root, path) }
	for _, dir := range []string{"plain/sub", "repo/sub", "outer/repo/sub", "outer/inner/sub", "other/repo"} {
		require.NoError(t, os.MkdirAll(at(dir), 0o700))
	}
	git(t, at("repo"), "init")
	git(t, at("repo"), "commit", "--allow-empty", "-m", "First")
	git(t, at("repo"), "worktree", "add", at("linked"))
	git(t, at("outer/repo"), "init")
	require.NoError(t, os.Mkdir(at("linked/sub"), 0o700))
	require.NoError(t, os.WriteFile(at("outer/.crewctl-workspace"), nil, 0o600))
	require.NoError(t, os.WriteFile(at("outer/inner/.omc-workspace"), nil, 0o600))
	require.NoError(t, os.Symlink(at("repo/sub"), at("link")))
	locate := func(cwd string, env map[string]string) string {
		h, err := home.Locate(at(cwd), func(name string) string { return env[name] })
		require.NoError(t, err)
		require.NoDirExists(t, h.Dir)
		require.False(t, h.Exists())
		return h.Dir
	}

	for cwd, want := range map[string]string{
		"plain/sub":       "plain/sub",
		"repo/sub":        "repo",
		"link":            "repo",
		"linked/sub":      "linked",
		"outer/repo/sub":  "outer",
		"outer/inner/sub": "outer/inner",
	} {
		require.Equal(t, at(want+"/.crewctl"), locate(cwd, nil), cwd)
	}
	require.Equal(t, at("state"), locate("repo", map[string]string{home.DirVariable: at("state"), "OMC_STATE_DIR": at("omc")}))
	require.Equal(t, at("repo/sub/state"), locate("repo/sub", map[string]string{home.DirVariable: "state"}))
	require.Equal(t, at("repo/sub/new/state"), locate("plain", map[string]string{home.DirVariable: at("link/new/state")}))

	omc := map[string]string{"OMC_STATE_DIR": at("omc")}
	require.Equal(t, at("omc"), filepath.Dir(locate("repo", omc)))
	require.Equal(t, locate("repo", omc), locate("repo/sub", omc))
	require.NotEqual(t, locate("repo", omc), locate("other/repo", omc))
}

func TestPrepareIsPrivateAndIgnoredByGit(t *testing.T) {
	repo := t.TempDir()
	git(t, repo, "init")
	h := home.Home{Dir: filepath.Join(repo, ".crewctl")}
	require.NoError(t, h.Prepare())
	require.NoError(t, h.Prepare())
	require.NoError(t, os.WriteFile(filepath.Join(h.Dir, "server.json"), nil, 0o600))
	require.Empty(t, git(t, repo, "status", "--porcelain"))
	info, err := os.Stat(h.Dir)
	require.NoError(t, err)
	require.EqualValues(t, 0o700, info.Mode().Perm())
}

func TestTrimLogKeepsTheEnd(t *testing.T) {
	h := home.Home{Dir: t.TempDir()}
	log, err := h.OpenLog()
	require.NoError(t, err)
	_, err = log.WriteString(strings.Repeat("x", 3<<20) + "end")
	require.NoError(t, err)
	require.NoError(t, h.TrimLog())
	_, err = log.WriteString("later")
	require.NoError(t, err)
	require.NoError(t, log.Close())

	current, err := os.ReadFile(log.Name())
	require.NoError(t, err)
	require.Equal(t, "later", string(current))
	older, err := os.ReadFile(log.Name() + ".1")
	require.NoError(t, err)
	require.Equal(t, 1<<20, len(older))
	require.True(t, strings.HasSuffix(string(older), "end"))
}
