package claude

import (
	"cmp"
	"context"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"time"

	"crewctl.dev/crewctl/internal/proc"
	"crewctl.dev/crewctl/internal/provider/driver"
)

const probeTimeout = 10 * time.Second

// sandboxWorks tries the mechanism that Claude Code's sandbox uses. Having it installed is not enough: many
// containers and some distributions forbid its namespaces, and then every command would fail.
func sandboxWorks(ctx context.Context, request driver.Request) bool {
	var probe []string
	switch runtime.GOOS {
	case "linux":
		if _, err := proc.LookPath("socat", request.Env, request.Dir); err != nil {
			return false
		}
		probe = []string{"bwrap", "--unshare-user", "--unshare-net", "--unshare-pid", "--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc"}
	case "darwin":
		probe = []string{"/usr/bin/sandbox-exec", "-p", "(version 1)(allow default)"}
	default:
		return false
	}
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	exit, err := proc.Run(ctx, proc.Spec{Argv: append(probe, "/bin/sh", "-c", ":"), Dir: request.Dir, Env: request.Env, Mark: request.Mark})
	return err == nil && exit.Success()
}

// buildCaches are the places outside the worktree that sandboxed commands may write. Go compiles nothing
// without its cache.
func buildCaches(env []string) []string {
	home := proc.Getenv(env, "HOME")
	caches := cmp.Or(proc.Getenv(env, "XDG_CACHE_HOME"), filepath.Join(home, ".cache"))
	if runtime.GOOS == "darwin" {
		caches = filepath.Join(home, "Library", "Caches")
	}
	if cache := cmp.Or(proc.Getenv(env, "GOCACHE"), filepath.Join(caches, "go-build")); filepath.IsAbs(cache) {
		return []string{cache}
	}
	return []string{}
}

// RemoveMountPoints removes the empty read-only files, such as .bashrc, with which the sandbox covers names
// that it protects. They stay if Claude Code is killed during a command, and would be saved as work. Git
// never checks out a read-only file.
func RemoveMountPoints(dir string) {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return
	}
	defer func() { _ = root.Close() }()
	for _, folder := range []string{".", ".claude"} {
		entries, _ := os.ReadDir(filepath.Join(dir, folder))
		for _, entry := range entries {
			name := filepath.Join(folder, entry.Name())
			if info, err := root.Lstat(name); err == nil && strings.HasPrefix(name, ".") && info.Mode() == 0o444 && info.Size() == 0 {
				_ = root.Remove(name)
			}
		}
	}
}
