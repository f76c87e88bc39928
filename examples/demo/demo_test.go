//go:build unix

package demo_test

import (
	"encoding/json"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"crewctl.dev/crewctl/api/v1alpha1"
	"crewctl.dev/crewctl/test/harness"
)

func TestMain(m *testing.M) { os.Exit(harness.Main(m, nil)) }

// runDemo runs the demo with the user's real Go caches, and returns its output and the repository that it names.
func runDemo(t *testing.T, exitCode int, env ...string) (w *harness.World, output, repository string) {
	w = harness.New(t, nil)
	w.Env = append(append(os.Environ(), "CONTROL="+w.Control, "TMPDIR="+w.Root, "CGO_ENABLED=0"), env...)
	script, err := filepath.Abs("run.sh")
	harness.Must(t, err)
	output = w.Exits(exitCode, "sh", script, harness.Binary()).Stdout
	harness.Equal(t, "the processes left", len(w.Processes()), 0)
	place := regexp.MustCompile(`The repository is in (.+)\n$`).FindStringSubmatch(output)
	if place == nil {
		t.Fatalf("the demo does not say where its repository is:\n%s", output)
	}
	return w, output, place[1]
}

func TestTheDemoCompletesAfterOneFixLoop(t *testing.T) {
	w, output, repository := runDemo(t, 0)
	harness.Contains(t, "the output", output, "Complete (verified)", "Merge fix-1", "-\t\"io/ioutil\"", "+\t\tinfo, err := entry.Info()")

	var team v1alpha1.Team
	harness.Must(t, json.Unmarshal([]byte(w.Read(filepath.Join(repository, ".crewctl/store/teams/default/drop-ioutil.json"))), &team))
	harness.Equal(t, "the stages", harness.Stages(&team), "plan prd exec verify fix exec verify complete")

	w.Git("-C", repository, "checkout", "--quiet", team.Status.Branch)
	w.Exits(1, "git", "-C", repository, "grep", "ioutil")
	harness.Equal(t, "the packages that pass", strings.Count(w.Exits(0, "go", "-C", repository, "test", "./...").Stdout, "ok "), 3)
}

func TestTheDemoFailsWithItsTeam(t *testing.T) {
	// Only go test reads this flag: the agent builds, and a check fails in a way that it cannot repair.
	_, output, _ := runDemo(t, 1, "GOFLAGS=-exec=false")
	harness.Contains(t, "the output", output, "Failed (TaskFailed)", "task fix-2 failed")
}
