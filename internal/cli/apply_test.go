package cli

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"crewctl.dev/crewctl/api/v1alpha1"
	"crewctl.dev/crewctl/internal/kube"
)

func TestApply(t *testing.T) {
	w := servedWorld(t)
	w.env = append(w.env, "CREWCTL_SESSION_ID=first", "MARK=1")
	w.stdin = document("Team", "demo", "tasks: [{name: docs, blockedBy: [api]}]") + document("Task", "api", "team: demo") + document("Worker", "mine", "team: demo")
	w.record(exitOK, "apply", "-f", "-")
	w.expect("the environment", w.server.Environment("default", "demo"), w.env)
	w.expect("the task's labels", w.task("api").Labels, map[string]string{v1alpha1.LabelTeam: "demo"})
	w.report("demo", complete)

	// From outside the repository, in another session, the team keeps its own.
	repository := w.dir
	w.dir, w.env = w.root, append(w.env, "CREWCTL_SESSION_ID=second", "CREWCTL_STATE_DIR="+w.home.Dir)
	w.record(exitOK, "apply", "-f", "-")
	team := w.team("demo")
	w.expect("repository, scope, current", []any{team.Spec.Repository.URL, team.Labels[v1alpha1.LabelScope], team.Current()}, []any{repository, "first", true})

	w.stdin = document("Task", "api", "team: demo, blockedBy: [schema]") + document("Task", "stray", "team: later")
	w.record(exitOK, "apply", "-f", "-")
	w.expect("the status counts after a task's edit", w.team("demo").Current(), false)
	w.stdin = document("Task", "fine", "team: demo") + document("Task", "schema", "team: demo, blockedBy: [docs]")
	w.record(exitUsage, "apply", "-f", "-")
	w.stdin = document("Task", "fine", "team: demo") + document("Task", "stray", "team: demo")
	w.record(exitUsage, "apply", "-f", "-")
	w.stdin = document("Team", "demo", "tasks: [{name: other, blockedBy: [api]}]") + document("Team", "near", "repository: {url: ./repo}")
	w.record(exitOK, "apply", "-f", "-")
	w.expect("a relative repository", w.team("near").Spec.Repository.URL, repository)
	w.record(exitOK, "get", "tasks", "-o", "name")

	w.stdin = w.run(exitOK, "get", "all", "-o", "yaml")
	w.record(exitOK, "apply", "-f", "-")
	w.checkTranscript()
}

func TestTasksAreWrittenBeforeTheirTeam(t *testing.T) {
	w := servedWorld(t)
	manifests := []string{document("Team", "demo", "")}
	for i := range 100 {
		manifests = append(manifests, document("Task", fmt.Sprint("t", i), "team: demo"))
	}
	w.stdin = strings.Join(manifests, "")
	j := w.start("apply", "-f", "-")
	w.team("demo")
	var tasks v1alpha1.TaskList
	w.must(w.api.List(t.Context(), &tasks))
	w.expect("tasks once the team is there", len(tasks.Items), 100)
	j.end(exitOK)
}

func TestApplyingAgainKeepsEdits(t *testing.T) {
	w := servedWorld(t)
	w.apply(document("Team", "demo", "goal: x, stage: plan, workers: 1"), document("Task", "api", "team: demo"))
	for _, line := range []string{"scale demo 4", "approve demo", "rerun demo", "skip demo api", "suspend demo --wait=false"} {
		w.run(exitOK, strings.Fields(line)...)
	}
	edited := w.team("demo").Spec
	w.expect("the edits", []any{*edited.Workers, edited.Stage, edited.State, edited.Run != ""}, []any{int32(4), v1alpha1.StageComplete, v1alpha1.StateSuspended, true})

	said := w.apply(document("Team", "demo", "goal: x"), document("Task", "api", "team: demo"))
	w.expect("unchanged objects", strings.Count(said, unchanged), 2)
	w.expect("the spec", w.team("demo").Spec, edited)
	w.expect("skip", w.task("api").Spec.Skip, true)

	w.apply(document("Team", "demo", "goal: x, workers: 2"))
	edited.Workers = new(int32(2))
	w.expect("the spec with workers stated", w.team("demo").Spec, edited)
}

func TestGitOps(t *testing.T) {
	w := servedWorld(t)
	w.applyAs("kustomize-controller", &v1alpha1.Team{}, document("Team", "demo", "goal: x, workers: 2, stage: plan, state: Running"))
	w.applyAs("argocd-controller", &v1alpha1.Task{}, document("Task", "api", "team: demo, skip: false"))
	w.report("demo", running)
	for _, line := range []string{"scale demo 3", "approve demo", "suspend demo", "skip demo api"} {
		w.record(exitUsage, strings.Fields(line)...)
	}
	w.stdin = document("Team", "demo", "workers: 5")
	w.record(exitUsage, "apply", "-f", "-")
	w.expect("the generation", w.team("demo").Generation, int64(1))
	for _, line := range []string{"scale demo 2", "resume demo", "cancel demo --wait=false"} {
		w.record(exitOK, strings.Fields(line)...)
	}
	w.expect("the state", w.team("demo").Spec.State, v1alpha1.StateCancelled)
	w.checkTranscript()
}

func TestDelete(t *testing.T) {
	w := servedWorld(t)
	w.apply(document("Team", "demo, finalizers: ["+v1alpha1.Finalizer+"]", ""), document("Task", "api", "team: demo"))
	j := w.start("delete", "-f", "-")
	w.eventually("the deletion", func() bool { return w.team("demo").DeletionTimestamp != nil })
	w.expect("tasks once the team is being deleted", w.run(exitOK, "get", "tasks", "-o", "name"), "")
	w.record(exitFailed, "delete", "team", "demo", "--timeout=500ms")
	w.record(exitUsage, "apply", "-f", "-")
	w.expect("commands that have ended before the clean-up", len(j.exit), 0)
	team := w.team("demo")
	team.Finalizers = nil
	w.must(w.api.Update(t.Context(), team))
	j.record(exitOK)

	w.record(exitUsage, "delete", "-f", "-")
	w.record(exitOK, "delete", "-f", "-", "--ignore-not-found")
	w.apply(document("Team", "a", ""), document("Team", "b, labels: {old: 'yes'}", ""), document("Team", "c", ""))
	w.record(exitUsage, "delete", "team", "a", "cc")
	w.record(exitOK, "delete", "teams", "-l", "old")
	w.record(exitOK, "delete", "teams", "--all")
	w.checkTranscript()
}

// TestTheServerComesAndGoes has a server in a process of its own.
func TestTheServerComesAndGoes(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.run(exitOK, "run", "-d", "One")
	w.run(exitOK, "run", "-d", "Two")
	config, err := w.home.Connect(t.Context())
	w.must(err)
	w.api, err = kube.NewClient(config)
	w.must(err)
	w.report("one", running)

	j := w.start("wait", "one")
	j.await("stage exec")
	data, err := os.ReadFile(filepath.Join(w.home.Dir, "server.pid"))
	w.must(err)
	var pid int
	_, err = fmt.Sscan(string(data), &pid)
	w.must(err)
	server, err := os.FindProcess(pid)
	w.must(err)
	w.must(server.Kill())
	w.eventually("a new server", func() bool {
		now, _ := os.ReadFile(filepath.Join(w.home.Dir, "server.pid"))
		return !slices.Equal(now, data) && w.api.List(t.Context(), &v1alpha1.TeamList{}, client.Limit(1)) == nil
	})
	w.report("one", complete)
	j.record(exitOK)

	w.report("one", running)
	j = w.start("wait", "one")
	j.await("stage exec")
	w.record(exitOK, "stop")
	j.record(exitPaused)

	w.write(filepath.Join(w.home.StoreDir(), "teams", "default", "two.json"), "{")
	w.record(exitOK, "get", "teams", "-o", "name")
	w.record(exitOK, "status")
	w.record(exitFailed, "run", "Two")
	w.record(exitFailed, "resume", "two")
	w.record(exitOK, "kubeconfig")
	w.checkTranscript()
}
