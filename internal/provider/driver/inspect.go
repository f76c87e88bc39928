package driver

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"regexp"
	"strings"
	"time"

	"crewctl.dev/crewctl/api/v1alpha1"
	"crewctl.dev/crewctl/internal/proc"
	"crewctl.dev/crewctl/internal/secret"
)

const (
	probeTimeout   = 20 * time.Second
	maxProbeOutput = 1 << 20
)

var versionNumber = regexp.MustCompile(`\d+\.\d+[\w.+-]*`)

// Report is what can be learned of a provider without calling a model.
type Report struct {
	// Version is empty for the command provider, whose program is not run.
	Path, Version string
	// Sandbox is a short phrase: "works", "none", or why it does not work.
	Sandbox string
	// Err says why the provider cannot be used.
	Err error
}

// Inspect finds a route's program, asks for its version and tries its sandbox.
func Inspect(ctx context.Context, adapter Adapter, route v1alpha1.RoleRoute, env []string) Report {
	path, err := Locate(adapter, route, env, "")
	if err != nil {
		return Report{Err: err}
	}
	report := Report{Path: path, Sandbox: "none"}
	if adapter.Describe(route).ReadsResultFile {
		return report
	}
	dir, err := os.MkdirTemp("", "crewctl-inspect")
	if err != nil {
		return Report{Path: path, Err: err}
	}
	defer func() { _ = os.RemoveAll(dir) }()
	request := Request{Route: route, Env: env, Dir: dir, Scratch: dir, Secrets: secret.FromEnviron(env)}
	output, err := request.Probe(ctx, path, "--version")
	if err != nil {
		return Report{Path: path, Err: fmt.Errorf("provider %s: %s --version: %w", route.Provider, path, err)}
	}
	report.Version = request.Shorten(cmp.Or(versionNumber.FindString(output), output), 100)
	if sandboxer, ok := adapter.(Sandboxer); ok {
		report.Sandbox = sandboxer.Sandbox(ctx, request)
	}
	return report
}

// Probe runs a short command in the agent's directory and environment, and returns its stdout.
func (r Request) Probe(ctx context.Context, argv ...string) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	var stdout, stderr strings.Builder
	keep := func(b *strings.Builder) writerFunc {
		return func(p []byte) { b.Write(p[:min(len(p), maxProbeOutput-b.Len())]) }
	}
	exit, err := proc.Run(ctx, proc.Spec{Argv: argv, Dir: r.Dir, Env: r.Env, Mark: r.Mark, Stdout: keep(&stdout), Stderr: keep(&stderr)})
	if err == nil && !exit.Success() {
		err = fmt.Errorf("%s: %s", exit, r.Shorten(stderr.String(), maxShown))
	}
	return stdout.String(), err
}
