//go:build unix

package bench

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"text/tabwriter"
	"time"

	"crewctl.dev/crewctl/test/harness"
)

func TestMain(m *testing.M) { os.Exit(harness.Main(m, nil)) }

// scenario is one figure. A unit is the plain loop's time for one task.
type scenario struct {
	name, what  string
	targetUnits float64
	// loopTasks is the length of the plain loop that runs before each measurement.
	loopTasks int
	measure   func(b *testing.B) time.Duration
}

func scenarios() []scenario {
	return []scenario{
		{"Tasks", "200 tasks on 8 workers, from a cold start", 200, 200, func(b *testing.B) time.Duration {
			return newWorld(b, 200).runTeam(8, false)
		}},
		{"HandOff", "an agent's start to its dependent's, in a chain of 40", 2, 40, func(b *testing.B) time.Duration {
			w := newWorld(b, 40)
			w.runTeam(8, true)
			last := len(w.tasks) - 1
			return w.started(w.tasks[last]).Sub(w.started(w.tasks[0])) / time.Duration(last)
		}},
		{"StartWarm", "20 agents running, server already up", 20, 40, func(b *testing.B) time.Duration {
			w := newWorld(b, 20)
			defer w.stop()
			w.OK("kubeconfig")
			return w.startAll()
		}},
		{"StartCold", "20 agents running, from a cold start", 50, 40, func(b *testing.B) time.Duration {
			w := newWorld(b, 20)
			defer w.stop()
			return w.startAll()
		}},
		{"Status", "status with 20 workers", 2, 40, func(b *testing.B) time.Duration {
			w := newWorld(b, 20)
			defer w.stop()
			w.startAll()
			calls := make([]time.Duration, 9)
			for i := range calls {
				calls[i] = timed(func() { harness.Contains(b, "the status", w.OK("status").Stdout, "worker-20") })
			}
			return median(calls)
		}},
		{"GetCold", "get teams with no server running", 20, 40, func(b *testing.B) time.Duration {
			w := newWorld(b, 20)
			w.runTeam(8, false)
			defer w.OK("stop")
			return timed(func() { harness.Contains(b, "the teams", w.OK("get", "teams").Stdout, "Complete") })
		}},
	}
}

func BenchmarkOverhead(b *testing.B) {
	rows := []string{"\tmedian\trange\tunit\tunits\ttarget"}
	for _, s := range scenarios() {
		b.Run(s.name, func(b *testing.B) {
			var times, units []time.Duration
			for b.Loop() {
				units = append(units, newWorld(b, s.loopTasks).runLoop()/time.Duration(s.loopTasks))
				times = append(times, s.measure(b))
			}
			took, unit := milliseconds(median(times)), milliseconds(median(units))
			b.ReportMetric(0, "ns/op") // That would count the set-up.
			b.ReportMetric(took, "ms")
			b.ReportMetric(took/unit, "units")
			rows = append(rows, fmt.Sprintf("%s\t%.0f ms\t%.0f-%.0f\t%.1f ms\t%.1f\t%g",
				s.what, took, milliseconds(slices.Min(times)), milliseconds(slices.Max(times)), unit, took/unit, s.targetUnits))
		})
	}
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	_, err := fmt.Fprintf(table, "\n%s\n\nA unit is one task in the plain git loop.\n", strings.Join(rows, "\n"))
	harness.Must(b, err)
	harness.Must(b, table.Flush())
}

func median(times []time.Duration) time.Duration {
	return slices.Sorted(slices.Values(times))[len(times)/2]
}

func milliseconds(d time.Duration) float64 { return float64(d) / float64(time.Millisecond) }
