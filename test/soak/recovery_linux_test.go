package soak

import (
	"bufio"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"crewctl.dev/crewctl/test/harness"
)

// BenchmarkRecovery measures the time from a kill -9 until the task's next agent runs.
func BenchmarkRecovery(b *testing.B) {
	for _, victim := range []string{"agent", "runner"} {
		b.Run(victim, func(b *testing.B) {
			var times []time.Duration
			for b.Loop() {
				times = append(times, recoveryTime(b, victim))
			}
			slices.Sort(times)
			b.ReportMetric(0, "ns/op") // Most of an iteration is the start and end of its team.
			b.ReportMetric(times[len(times)/2].Seconds()*1000, "median-ms")
			b.ReportMetric(times[len(times)-1].Seconds()*1000, "worst-ms")
			var load float64
			average, _ := os.ReadFile("/proc/loadavg")
			_, err := fmt.Sscan(string(average), &load)
			harness.Must(b, err)
			b.ReportMetric(load, "load")
		})
	}
}

// recoveryTime uses a new world each time, as a runner that keeps dying is started more slowly.
func recoveryTime(b *testing.B, victim string) time.Duration {
	w := harness.New(b, nil)
	path := filepath.Join(w.Control, "started")
	harness.Must(b, syscall.Mkfifo(path, 0o600))
	pipe, err := os.OpenFile(path, os.O_RDWR, 0)
	harness.Must(b, err)
	defer func() { _ = pipe.Close() }()
	harness.Must(b, pipe.SetReadDeadline(time.Now().Add(harness.Patience)))
	starts := bufio.NewReader(pipe)
	awaitStart := func() (pids map[string]int, carried bool) {
		var agent, runner int
		line, err := starts.ReadString('\n')
		harness.Must(b, err)
		_, err = fmt.Sscan(line, &agent, &runner)
		harness.Must(b, err)
		return map[string]int{"agent": agent, "runner": runner}, strings.Contains(line, "carried")
	}
	w.Script("a", `[ -e a.txt ] && found=carried; work; sleep 600 & echo $$ $PPID $found > "$CONTROL/started"; wait`)
	w.OK("apply", "-f", w.Manifest("workers: 2, tasks: [{name: a, description: Wait.}]"))
	pids, _ := awaitStart()

	killed := time.Now()
	harness.Equal(b, "the "+victim+" was killed", signal(w, pids[victim], syscall.SIGKILL), true)
	_, carried := awaitStart()
	took := time.Since(killed)

	harness.Equal(b, "the next agent has the first one's work", carried, true)
	w.OK("cancel", harness.TeamName, "--force")
	w.OK("stop")
	return took
}
