//go:build soak && linux

package soak

import (
	_ "embed"
	"encoding/json"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"crewctl.dev/crewctl/api/v1alpha1"
	"crewctl.dev/crewctl/test/harness"
)

var (
	faultCount = flag.Int("faults", 1000, "how many faults to inject")
	seedFlag   = flag.Uint64("seed", 0, "seed of the choice and spacing of faults (default: a random one)")
	timeLimit  = flag.Duration("limit", 30*time.Minute, "fail if the faults take longer than this")
)

//go:embed agent.sh
var agentScript string

const (
	tasksInRound  = 16
	faultsInRound = 80
	longestGap    = 200 * time.Millisecond
)

// tally counts what happened, by kind.
type tally map[string]int

func (t tally) total() (sum int) {
	for _, n := range t {
		sum += n
	}
	return sum
}

func (t tally) String() (table string) {
	for _, kind := range slices.Sorted(maps.Keys(t)) {
		table += fmt.Sprintf("%8d  %s\n", t[kind], kind)
	}
	return table
}

// TestSoak runs one team after another, each in a new world, until the faults are used up or a promise is broken.
func TestSoak(t *testing.T) {
	seed := *seedFlag
	if seed == 0 {
		seed = rand.Uint64N(1e9) + 1
	}
	faults, seen, began := tally{}, tally{}, time.Now()
	defer func() {
		fmt.Printf("seed %d: %d faults in %s\n%s\nunder them:\n%s", seed, faults.total(), time.Since(began).Round(time.Second), faults, seen)
	}()
	for n := uint64(1); faults.total() < *faultCount && !t.Failed(); n++ {
		if time.Since(began) > *timeLimit {
			t.Fatalf("only %d faults were injected in %s", faults.total(), *timeLimit)
		}
		t.Run(fmt.Sprint("round-", n), func(t *testing.T) {
			r := newRound(t, rand.New(rand.NewPCG(seed, n)), faults, seen)
			r.run(min(faults.total()+faultsInRound, *faultCount))
			r.audit()
		})
	}
}

// round is the life of one team.
type round struct {
	*harness.World
	random       *rand.Rand
	faults, seen tally
	manifest     string
	// checkout is the user's side of the repository before the team started.
	checkout string
	// ending is the command that cut the team short, once it was given.
	ending string
	// follower is a `crewctl wait`, and followed gets its exit code.
	follower *harness.Running
	followed chan int
	// journals holds an earlier content of each of the runner's journals, since the last power cut.
	journals map[string][]byte
	history  []string
}

func newRound(t *testing.T, random *rand.Rand, faults, seen tally) *round {
	files := map[string]string{"shared.txt": "first\n", "edited.txt": "first\n"}
	if random.IntN(2) == 0 {
		files["mended"] = "The check passes with no fix.\n"
	}
	r := &round{World: harness.New(t, files), random: random, faults: faults, seen: seen, journals: map[string][]byte{}}
	r.Write(r.Agent(), agentScript)
	tasks := make([]string, tasksInRound)
	for i := range tasks {
		blocker := ""
		if i > 0 && random.IntN(3) == 0 {
			blocker = fmt.Sprint("t", random.IntN(i))
		}
		tasks[i] = fmt.Sprintf("{name: t%d, description: Write., blockedBy: [%s]}", i, blocker)
	}
	r.manifest = r.Manifest(fmt.Sprintf("maxAttempts: 10, checks: [sh %s check], tasks: [%s]", r.Agent(), strings.Join(tasks, ", ")))
	r.leaveWorkInCheckout()
	r.checkout = r.describeCheckout()
	t.Cleanup(func() {
		if t.Failed() {
			t.Log("the faults were:\n" + strings.Join(r.history, "\n"))
		}
		r.stopFollowing()
	})
	return r
}

// run injects faults until the team has ended or there have been enough, and then lets the team end in peace.
func (r *round) run(enough int) {
	r.OK("apply", "-f", r.manifest)
	r.OK("scale", harness.TeamName, "3")
	cutShortAt := r.faults.total() + r.random.IntN(2*faultsInRound)
	for deadline := time.Now().Add(2 * harness.Patience); r.faults.total() < enough && time.Now().Before(deadline) && !r.tend(); {
		if r.ending == "" && r.faults.total() >= cutShortAt {
			r.cutShort()
		}
		time.Sleep(r.upTo(longestGap))
		r.inject()
	}
	if team := r.team(); r.ending == "" && team.Spec.Workers != nil && *team.Spec.Workers == 0 {
		r.OK("scale", harness.TeamName, "3")
	}
	defer func() {
		if r.T.Failed() {
			r.T.Log(r.Crewctl("get", "teams,workers,tasks", "-o", "wide").Output())
		}
	}()
	r.Await("the team to end", r.tend)
}

func (r *round) upTo(limit time.Duration) time.Duration {
	return time.Duration(r.random.Int64N(int64(limit)))
}

func (r *round) cutShort() {
	args := [][]string{{"cancel"}, {"cancel", "--force"}, {"delete", "team"}, {"delete", "team"}}[r.random.IntN(4)]
	r.ending = strings.Join(args, " ")
	r.OK(append(args, harness.TeamName, "--wait=false")...)
	r.note(r.ending)
}

func (r *round) note(what string) {
	r.history = append(r.history, time.Now().Format("15:04:05.000 ")+what)
}

// tend does what the team's messages ask of a person, and reports whether the team has ended for good.
func (r *round) tend() (ended bool) {
	r.follow()
	team := r.team()
	switch status := team.Status; {
	case team.UID == "":
		return true
	case !team.Current() || team.DeletionTimestamp != nil:
	case status.Phase == v1alpha1.TeamComplete:
		r.auditComplete(team)
		// A task that was deleted a moment ago may yet reopen the team.
		return len(r.workTasks(v1alpha1.TaskComplete)) == tasksInRound
	case status.Phase == v1alpha1.TeamCancelled:
		return true
	case r.ending != "":
	case team.Spec.State == v1alpha1.StateSuspended:
		if status.Phase == v1alpha1.TeamPaused {
			r.auditNoAgent()
		}
		if status.Phase == v1alpha1.TeamPaused || r.random.IntN(3) == 0 {
			r.Crewctl("resume", harness.TeamName)
		}
	case status.Phase.AtRest():
		verb := map[v1alpha1.TeamPhase]string{v1alpha1.TeamPaused: "resume", v1alpha1.TeamFailed: "retry"}[status.Phase]
		r.seen[fmt.Sprintf("times that a team asked for `%s` (%s)", verb, status.Reason)]++
		r.T.Log(status.Message)
		r.note(verb + ": " + r.Crewctl(verb, harness.TeamName).Output())
	}
	return false
}

// follow keeps one command waiting for the team. After a power cut it is the next command, which starts everything.
func (r *round) follow() {
	if r.follower != nil {
		select {
		case code := <-r.followed:
			if code == 0 && r.ending == "" {
				r.auditLanded(r.Git("rev-parse", "refs/heads/"+r.team().Status.Branch))
			}
		default:
			return
		}
	}
	follower, followed := r.Start(harness.Binary(), "wait", "team", harness.TeamName), make(chan int, 1)
	r.follower, r.followed = follower, followed
	go func() { followed <- follower.Result().Code }()
}

func (r *round) stopFollowing() {
	if r.follower != nil {
		_ = r.follower.Process.Kill()
		<-r.followed
		r.follower = nil
	}
}

// stored reads objects from the store's files. Asking the server would restart it, which is the product's job.
func stored[T any](r *round, resource string) (objects []*T) {
	paths, _ := filepath.Glob(filepath.Join(r.StateDir(), "store", resource, r.Namespace, "*.json"))
	for _, path := range paths {
		if data, err := os.ReadFile(path); err == nil {
			objects = append(objects, new(T))
			harness.Must(r.T, json.Unmarshal(data, objects[len(objects)-1]))
		}
	}
	return objects
}

// team is empty once it has been deleted.
func (r *round) team() *v1alpha1.Team {
	return append(stored[v1alpha1.Team](r, "teams"), &v1alpha1.Team{})[0]
}

// workTasks lists the declared tasks that are in a phase.
func (r *round) workTasks(phase v1alpha1.TaskPhase) []*v1alpha1.Task {
	return slices.DeleteFunc(stored[v1alpha1.Task](r, "tasks"), func(task *v1alpha1.Task) bool {
		return task.Origin() != v1alpha1.OriginInline || task.Status.Phase != phase
	})
}
