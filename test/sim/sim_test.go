// Package sim drives the real reconcilers through seeded runs: in random order, against an API in memory, with views
// that lag, requests that fail, processes that die and a person who does anything at any time. It checks crewctl's
// promises at every write, and that every team completes once the faults stop and its advice is followed.
//
//	go test ./test/sim                        the quick set
//	go test ./test/sim -args -runs 10000      many more, from -seed on
//	go test ./test/sim -args -seed 7 -runs 1  one run again, with its whole trace if it fails
package sim

import (
	"flag"
	"fmt"
	"maps"
	"runtime/debug"
	"slices"
	"strings"
	"testing"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"crewctl.dev/crewctl/api/v1alpha1"
)

var (
	firstSeed = flag.Uint64("seed", 1, "the seed of the first run")
	runs      = flag.Uint64("runs", 200, "how many runs to simulate")
)

// play is one whole run: faults, then advice followed until every team is complete, then deletion.
func (w *world) play() {
	w.hireUser()
	for advice := 0; ; advice++ {
		w.settle()
		w.checkStill()
		w.idleForADay()
		open := slices.DeleteFunc(w.api.teams(), func(team *v1alpha1.Team) bool { return team.Status.Phase == v1alpha1.TeamComplete })
		if len(open) == 0 {
			break
		}
		w.require(advice < 40, "following its advice does not complete %s: %s", open[0].Name, open[0].Status.Message)
		w.as("user", func() { w.followAdvice(pick(w, open...).Name) })
	}
	for _, kind := range kinds() {
		for _, object := range list[client.Object](w.api.tables[kind], "") {
			if kind == kindTeam || w.api.team(part(object, "Spec").FieldByName("Team").String()) == nil {
				w.as("user", func() { w.remove(object) })
			}
		}
	}
	w.settle()
	w.checkStill()
	for _, kind := range kinds() {
		w.require(len(w.api.tables[kind]) == 0, "deletion leaves %s", slices.Sorted(maps.Keys(w.api.tables[kind])))
	}
}

// idleForADay shows that nothing was waiting for a wake-up that never came, and that a still team costs nothing.
func (w *world) idleForADay() {
	writes, calls := w.writes, w.calls
	w.logf("a quiet day begins")
	for quarter := range 4 {
		w.now = w.now.Add(6 * time.Hour)
		if quarter%2 == 0 {
			w.view.sync()
		} else {
			w.restart()
		}
		w.settle()
	}
	w.require(w.writes == writes && w.calls == calls, "a quiet day had %d writes and %d agent calls", w.writes-writes, w.calls-calls)
	for _, team := range w.api.teams() {
		w.count("quiet day " + string(team.Status.Phase))
	}
}

// try returns what went wrong in a script, or "".
func (w *world) try(script func()) (failure string) {
	defer func() {
		switch cause := recover().(type) {
		case nil:
		case violation:
			failure = string(cause)
		default:
			failure = fmt.Sprintf("panic: %v\n%s", cause, debug.Stack())
		}
	}()
	script()
	return ""
}

func (w *world) lastLines(n int) string {
	var lines strings.Builder
	for _, line := range w.trace[max(0, len(w.trace)-n):] {
		lines.WriteString(line() + "\n")
	}
	return lines.String()
}

func TestPromisesHoldUnderFaults(t *testing.T) {
	t.Parallel()
	schemas, counts, steps := loadSchemas(), map[string]int{}, 0
	for seed := *firstSeed; seed < *firstSeed+*runs; seed++ {
		w := newWorld(seed, schemas)
		if failure := w.try(w.play); failure != "" {
			shown := 60
			if *runs == 1 {
				shown = len(w.trace)
			}
			t.Errorf("seed %d: %s\nThe trace, all of which -args -seed %[1]d -runs 1 shows, ends:\n%[3]s", seed, failure, w.lastLines(shown))
		}
		for what := range w.counts {
			counts[what]++
		}
		steps += w.steps
	}
	t.Logf("%d runs, %d steps; runs that reached each state: %v", *runs, steps, counts)
	if *runs < 200 {
		return
	}
	// A simulation that never gets anywhere breaks no promise either.
	for _, state := range []string{
		"quiet day Complete", "quiet day Failed", "quiet day Cancelled", "quiet day Paused",
		"team Verified", "team FixLoopsExhausted", "team RateLimited", "team BudgetExceeded", "team StageReached", "team WorkersFailing",
		"team IterationsExhausted", "conflict refuse", "conflict adopt_existing", "conflict artifact_only",
		"attempt HostLost", "attempt Interrupted", "attempt Conflict", "host given up",
	} {
		if counts[state] == 0 {
			t.Errorf("no run reached %q", state)
		}
	}
}

func TestASeedGivesTheSameRunEachTime(t *testing.T) {
	t.Parallel()
	schemas := loadSchemas()
	for seed := range uint64(10) {
		var traces [2]string
		for i := range traces {
			w := newWorld(seed, schemas)
			traces[i] = w.try(w.play) + w.lastLines(len(w.trace))
		}
		if traces[0] != traces[1] {
			t.Errorf("seed %d gave two different runs", seed)
		}
	}
}
