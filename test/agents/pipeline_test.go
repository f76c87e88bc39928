//go:build agents && linux

package agents

import (
	"fmt"
	"math"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"crewctl.dev/crewctl/api/v1alpha1"
	"crewctl.dev/crewctl/test/harness"
	"crewctl.dev/crewctl/test/model"
)

const statsTest = `package stats

import "testing"

func TestStats(t *testing.T) {
	values := []int{-3, -1, -2}
	if got := Sum(values); got != -6 {
		t.Errorf("Sum = %d", got)
	}
	if got := Min(values); got != -3 {
		t.Errorf("Min = %d", got)
	}
	if got := Max(values); got != -1 {
		t.Errorf("Max = %d", got)
	}
}
`

const plan = `{"summary": "A file each.", "tasks": [
	{"name": "sum", "description": "Write Sum.", "files": ["sum.go"]},
	{"name": "min", "description": "Write Min.", "files": ["min.go"]},
	{"name": "max", "description": "Write Max.", "files": ["max.go"]}]}`

// fold is the source of a function that combines values, from a first one.
func fold(name, first, combine string) string {
	return fmt.Sprintf("package stats\n\nfunc %s(values []int) int {\n\tresult := %s\n\tfor _, v := range values {\n\t\tresult = %s\n\t}\n\treturn result\n}\n",
		name, first, combine)
}

// barrier returns a function that blocks until all the names have been given to it.
func barrier(t *testing.T, names int) func(name string) {
	var mu sync.Mutex
	arrived, open := map[string]bool{}, make(chan struct{})
	return func(name string) {
		mu.Lock()
		if !arrived[name] {
			if arrived[name] = true; len(arrived) == names {
				close(open)
			}
		}
		mu.Unlock()
		select {
		case <-open:
		case <-t.Context().Done():
		}
	}
}

func TestAGoalBecomesAVerifiedBranch(t *testing.T) {
	// No executor gets past its edit until all three have made theirs, so the team ends only if they run at once.
	meet := barrier(t, 3)
	executor := func(file, source string) func(model.Request) model.Reply {
		return func(r model.Request) model.Reply {
			if r.Turn == 1 {
				meet(file)
			}
			return model.Steps(model.Write(file, source), model.Bash("ls *.go"), done())(r)
		}
	}
	w := newWorld(t, map[string]string{
		"go.mod": "module example.com/stats\n\ngo 1.22\n", "stats_test.go": statsTest, "README.md": "Statistics.\n",
	}, scripts{
		"explore": model.Steps(model.Read("stats_test.go"), answer(`{"summary": "stats_test.go wants Sum, Min and Max."}`)),
		"planner": model.Steps(answer(plan)),
		"analyst": model.Steps(answer(`{"summary": "The goal is clear.", "acceptance": ["All three handle negative values."]}`)),
		"sum":     executor("sum.go", fold("Sum", "0", "result + v")),
		"min":     executor("min.go", fold("Min", "values[0]", "min(result, v)")),
		"max":     executor("max.go", fold("Max", "0", "max(result, v)")),
		"fix-1": model.Steps(model.Bash("go test ./..."), model.Read("max.go"),
			model.Tool("Edit", map[string]string{"file_path": "max.go", "old_string": "result := 0", "new_string": "result := values[0]"}),
			model.Bash("go test ./..."), done()),
		"verifier": model.Steps(model.Bash("go test ./..."), approve()),
	})
	w.Write("README.md", "Staged.\n")
	w.Git("add", "README.md")
	w.Write("README.md", "Not staged.\n")
	w.Write("draft.go", "This does not compile.\n")
	checkout := func() string {
		return strings.Join([]string{
			w.Git("status", "--porcelain=v2", "--branch", "--show-stash"), w.Git("diff"), w.Git("reflog"), w.Read("draft.go"),
		}, "\n")
	}
	before := checkout()

	result := w.OK("run", "3:executor", "Implement Sum, Min and Max")

	team := w.team()
	branch := team.Status.Branch
	harness.Equal(t, "the reason", team.Status.Reason, v1alpha1.ReasonVerified)
	harness.Equal(t, "the stages", harness.Stages(team), "plan prd exec verify fix exec verify complete")
	harness.Equal(t, "the verified commit", team.Status.Commit, w.Git("rev-parse", branch))
	harness.Equal(t, "the checkout", checkout(), before)
	harness.Equal(t, "the worktrees", w.Worktrees(), 0)
	harness.Equal(t, "what landed", w.Git("diff", "--name-status", "main", branch), "A\tmax.go\nA\tmin.go\nA\tsum.go")

	clone := filepath.Join(w.Root, "clone")
	w.Git("clone", "--quiet", "--branch", branch, w.Repo, clone)
	harness.Contains(t, "go test", w.Exits(0, "go", "-C", clone, "test", "-v", "./...").Stdout, "--- PASS: TestStats")

	for _, task := range []string{"sum", "min", "max"} {
		harness.Equal(t, "the files that "+task+" saw", strings.Count(w.requests(task)[2].ToolResult, ".go"), 2)
	}
	harness.Contains(t, "the planner's prompt", w.requests("planner")[0].Prompt, "stats_test.go wants Sum, Min and Max.")
	fix := w.requests("fix-1")
	harness.Contains(t, "the debugger's prompt", fix[0].Prompt, "Max = 0")
	harness.Contains(t, "the debugger's first test", fix[1].ToolResult, "Max = 0")
	harness.Contains(t, "the debugger's second test", fix[4].ToolResult, "ok  \texample.com/stats")
	verifier := w.requests("verifier")
	harness.Contains(t, "the verifier's prompt", verifier[0].Prompt, "All three handle negative values.")
	harness.Contains(t, "the verifier's test", verifier[1].ToolResult, "ok  \texample.com/stats")

	for task, family := range map[string]string{
		"explore": "haiku", "planner": "opus", "analyst": "opus",
		"sum": "sonnet", "min": "sonnet", "max": "sonnet", "fix-1": "sonnet", "verifier": "sonnet",
	} {
		for _, request := range w.requests(task) {
			harness.Contains(t, "the model of "+task, request.Model, family)
		}
	}

	var ofTasks v1alpha1.Usage
	for _, task := range w.Tasks() {
		ofTasks = ofTasks.Plus(task.Status.Usage)
	}
	usage := team.Status.Usage
	if usage.USD == nil || *usage.USD <= 0 || math.Abs(*usage.USD-*ofTasks.USD) > 1e-6 {
		t.Fatalf("the team's cost is not the sum of its tasks':\n%s", result.Output())
	}
	const tokensPerCall = 120
	harness.Equal(t, "the tokens", *usage.Tokens, int64(tokensPerCall*len(w.model.Requests())))
	harness.Contains(t, "the report", result.Stdout, fmt.Sprintf("$%.2f, ", *usage.USD), "git merge "+branch)
}
