package driver

import (
	"cmp"
	"context"
	"path/filepath"
	"runtime"

	"crewctl.dev/crewctl/internal/proc"
)

// Sandboxer is an Adapter whose program can confine commands.
type Sandboxer interface {
	// Sandbox tries the sandbox, and says in a short phrase whether it works. Of the request it gets Route, Env,
	// and an empty Dir and Scratch.
	Sandbox(ctx context.Context, request Request) string
}

// BuildCaches are the places outside the worktree that sandboxed commands may write. Go compiles nothing
// without its cache.
func BuildCaches(env []string) []string {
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
