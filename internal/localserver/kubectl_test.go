//go:build cluster

package localserver_test

import (
	"bufio"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

const demoTeam = `apiVersion: crewctl.dev/v1alpha1
kind: Team
metadata: {name: demo}
spec: {goal: Fix the build, workers: 2}
`

func TestKubectl(t *testing.T) {
	h := newHome(t)
	start(t, h)
	kubeconfig, err := h.Kubeconfig()
	require.NoError(t, err)
	cache := t.TempDir()

	for _, namespace := range []string{"default", "never-created"} {
		t.Run(namespace, func(t *testing.T) {
			command := func(args string) *exec.Cmd {
				global := []string{"--kubeconfig", kubeconfig, "--cache-dir", cache, "-n", namespace}
				return exec.CommandContext(t.Context(), "kubectl", append(global, strings.Fields(args)...)...)
			}
			expect := func(args, stdin string, exitCode int, want string) {
				t.Helper()
				cmd := command(args)
				var stderr strings.Builder
				cmd.Stdin, cmd.Stderr = strings.NewReader(stdin), &stderr
				stdout, err := cmd.Output()
				require.Equal(t, exitCode, cmd.ProcessState.ExitCode(), "kubectl %s: %v\n%s%s", args, err, stdout, &stderr)
				require.Contains(t, string(stdout)+stderr.String(), want, "kubectl %s", args)
				if exitCode == 0 {
					require.Empty(t, stderr.String(), "kubectl %s", args)
				}
			}
			edited := strings.Replace(demoTeam, "the build", "the tests", 1)

			expect("get team demo", "", 1, `teams.crewctl.dev "demo" not found`)
			expect("apply -f - --dry-run=server", demoTeam, 0, "created (server dry run)")
			expect("apply -f -", demoTeam, 0, "demo created")
			require.FileExists(t, filepath.Join(h.Dir, "store", "teams", namespace, "demo.json"))
			expect("apply -f -", demoTeam, 0, "demo unchanged")
			expect("diff -f -", demoTeam, 0, "")
			expect("diff -f -", edited, 1, "+  goal: Fix the tests")
			expect("apply -f -", edited, 0, "demo configured")
			expect("apply --server-side -f -", demoTeam, 0, "serverside-applied")
			expect("apply --server-side --field-manager other -f -", edited, 1, "conflict")
			expect("apply -f -", strings.Replace(demoTeam, "workers", "wrokers", 1), 1, `unknown field "spec.wrokers"`)
			expect("apply --server-side -f -", strings.Replace(demoTeam, "2", "50", 1), 1, "maxWorkers")
			expect("get teams", "", 0, "demo")
			expect("get teams -A", "", 0, namespace)
			expect("get team demo -o jsonpath={.spec.state}", "", 0, "Running")
			expect("describe team demo", "", 0, "Fix the build")
			expect("explain team.spec.workers", "", 0, "workers <integer>")
			expect("explain team.spec.workers -o plaintext-openapiv2", "", 0, "workers <integer>")
			expect("api-resources", "", 0, "workers")
			expect("get crds", "", 0, "tasks.crewctl.dev")
			expect("delete crd teams.crewctl.dev", "", 1, "built into crewctl")
			expect("label crd teams.crewctl.dev a=b", "", 1, "built into crewctl")

			watch := command("get teams --watch --output-watch-events --no-headers")
			pipe, err := watch.StdoutPipe()
			require.NoError(t, err)
			require.NoError(t, watch.Start())
			t.Cleanup(func() { require.Error(t, watch.Wait(), "the watch runs until it is killed") })
			lines := bufio.NewScanner(pipe)
			expectEvent := func(kind string) {
				t.Helper()
				require.True(t, lines.Scan())
				require.Regexp(t, "^"+kind+" +demo", lines.Text())
			}
			expectEvent("ADDED")
			expect("scale team demo --replicas 5", "", 0, "scaled")
			expectEvent("MODIFIED")
			expect("wait team/demo --for jsonpath={.spec.workers}=5", "", 0, "condition met")
			expect("delete team demo --cascade=foreground", "", 0, "deleted")
			expectEvent("DELETED")
			expect("wait team/demo --for delete", "", 0, "")
			require.NoFileExists(t, filepath.Join(h.Dir, "store", "teams", namespace, "demo.json"))
		})
	}
}
