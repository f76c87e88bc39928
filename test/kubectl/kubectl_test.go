//go:build cluster

package kubectl

import (
	"bufio"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"

	h "crewctl.dev/crewctl/test/harness"
)

func TestKubectlRunsATeam(t *testing.T) {
	t.Parallel()
	w := h.New(t, nil)
	kubeconfig := strings.TrimSpace(w.OK("kubeconfig").Stdout)
	w.Env = append(w.Env, "KUBECONFIG="+kubeconfig)
	kubectl := func(args ...string) string { t.Helper(); return w.Exits(0, "kubectl", args...).Stdout }
	w.Write(w.Root+"/team.yaml", `apiVersion: crewctl.dev/v1alpha1
kind: Team
metadata: {name: demo}
spec:
  workers: 0
  agent: {provider: command, command: [sh, `+w.Agent()+`]}
  tasks: [{name: a}]
`)
	w.Write(w.Root+"/task.yaml", "{apiVersion: crewctl.dev/v1alpha1, kind: Task, metadata: {name: b}, spec: {team: demo, blockedBy: [a]}}")
	h.Contains(t, "apply", kubectl("apply", "--server-side", "-f", w.Root+"/task.yaml"), "serverside-applied")
	h.Contains(t, "apply", kubectl("apply", "-f", w.Root+"/team.yaml"), "created")
	h.Contains(t, "apply again", kubectl("apply", "-f", w.Root+"/team.yaml"), "unchanged")
	h.Contains(t, "explain", kubectl("explain", "team.spec.stage"), "Raising it approves")
	kubectl("wait", "team/demo", "--for=jsonpath={.status.reason}=NoWorkers", "--timeout=60s")

	watch := exec.Command("kubectl", "get", "teams", "--watch")
	watch.Env = w.Env
	output, err := watch.StdoutPipe()
	h.Must(t, err)
	h.Must(t, watch.Start())
	stopWatching := func() { _, _ = watch.Process.Kill(), watch.Wait() }
	defer stopWatching()
	lines := bufio.NewScanner(output)
	sees := func(word string) bool {
		for lines.Scan() {
			if strings.Contains(lines.Text(), word) {
				return true
			}
		}
		return false
	}
	h.Equal(t, "the watch shows NoWorkers", sees("NoWorkers"), true)
	kubectl("scale", "team/demo", "--replicas=2")
	kubectl("wait", "team/demo", "--for=condition=Ready", "--timeout=60s")
	h.Equal(t, "the watch shows Complete", sees("Complete"), true)
	h.Equal(t, "files", w.Files("crewctl/demo"), "README.md a.txt b.txt")
	h.Contains(t, "get", kubectl("get", "crew"), "team.crewctl.dev/demo", "task.crewctl.dev/b", "worker.crewctl.dev/demo-worker-2")

	w.Write(w.Root+"/stranger", regexp.MustCompile(`token: .*`).ReplaceAllString(w.Read(kubeconfig), "token: made-up"))
	h.Contains(t, "the refusal", w.Exits(1, "kubectl", "--kubeconfig", w.Root+"/stranger", "delete", "team", "demo").Stderr, "must be logged in")

	kubectl("delete", "-f", w.Root+"/team.yaml")
	h.Equal(t, "what is left", kubectl("get", "crew", "-o", "name"), "")
}

func TestMain(m *testing.M) { os.Exit(h.Main(m, nil)) }
