//go:build soak && linux

package soak

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"crewctl.dev/crewctl/api/v1alpha1"
	"crewctl.dev/crewctl/test/harness"
)

// fault is one kind of trouble. It counts only if strike found something to hit.
type fault struct {
	name   string
	weight int
	strike func() (hit bool)
}

func (r *round) inject() {
	kinds := []fault{
		{"kill -9 the CLI", 3, r.killCommand},
		{"kill -9 the server", 2, func() bool { return r.killOne(" serve ") }},
		{"kill -9 the runner", 3, func() bool { return r.killOne(" runner ") }},
		{"kill -9 an agent", 6, func() bool { return r.killOne(r.Agent() + " \n") }},
		{"kill -9 git", 5, r.killGit},
		{"power cut", 1, r.powerCut},
		{"power cut between a landing and its report", 1, r.powerCutAfterLanding},
		{"scale", 2, func() bool { return r.edit("scale", harness.TeamName, r.workerCount()) }},
		{"suspend", 1, func() bool {
			return r.edit("suspend", harness.TeamName, "--wait=false", fmt.Sprint("--force=", r.random.IntN(2) == 0))
		}},
		{"apply again", 1, func() bool { return r.edit("apply", "-f", r.manifest) }},
		{"delete a running Task", 2, r.deleteTask},
	}
	var lots []fault
	for _, kind := range kinds {
		lots = append(lots, slices.Repeat([]fault{kind}, kind.weight)...)
	}
	r.copyJournals()
	if kind := lots[r.random.IntN(len(lots))]; kind.strike() {
		r.faults[kind.name]++
		r.note(kind.name)
	}
}

// workerCount is seldom zero, and never twice in a row.
func (r *round) workerCount() string {
	if now := r.team().Spec.Workers; r.random.IntN(10) == 0 && now != nil && *now > 0 {
		return "0"
	}
	return strconv.Itoa(1 + r.random.IntN(5))
}

func (r *round) edit(args ...string) bool { return r.ending == "" && r.Crewctl(args...).Code == 0 }

// deleteTask supersedes a running attempt: the team makes the Task again.
func (r *round) deleteTask() bool {
	running := r.workTasks(v1alpha1.TaskRunning)
	return len(running) > 0 && r.edit("delete", "task", running[r.random.IntN(len(running))].Name)
}

// killCommand kills the command that follows the team, or one in the middle of an edit.
func (r *round) killCommand() bool {
	if r.ending != "" || r.random.IntN(2) == 0 {
		return r.follower.Process.Kill() == nil
	}
	args := [][]string{{"apply", "-f", r.manifest}, {"scale", harness.TeamName, "4"}}[r.random.IntN(2)]
	command := r.Start(harness.Binary(), args...)
	time.Sleep(r.upTo(100 * time.Millisecond))
	_ = command.Process.Kill()
	return command.Result().Code < 0
}

// commandLine ends each argument with a space, and the whole with a newline.
func commandLine(pid int) string {
	data, _ := os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", pid))
	return strings.ReplaceAll(string(data), "\x00", " ") + "\n"
}

// find lists the world's processes that have this in their command line.
func (r *round) find(part string) (pids []int) {
	for _, process := range r.Processes() {
		if strings.Contains(commandLine(int(process.Pid)), part) {
			pids = append(pids, int(process.Pid))
		}
	}
	return pids
}

// killOne waits a little for a victim, as the last fault may have left none.
func (r *round) killOne(part string) bool {
	pids := r.find(part)
	for end := time.Now().Add(longestGap); len(pids) == 0 && time.Now().Before(end); pids = r.find(part) {
		time.Sleep(10 * time.Millisecond)
	}
	return len(pids) > 0 && signal(r.World, pids[r.random.IntN(len(pids))], syscall.SIGKILL)
}

// killGit lies in wait for one of the runner's short git commands, or else kills one of the gits that stay.
func (r *round) killGit() bool {
	runners := r.find(" runner ")
	if len(runners) == 0 {
		return false
	}
	children := func() (pids []string) {
		lists, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/children", runners[0]))
		for _, list := range lists {
			pids = append(pids, strings.Fields(r.Read(list))...)
		}
		return pids
	}
	old := children()
	for end := time.Now().Add(r.upTo(longestGap)); time.Now().Before(end); time.Sleep(time.Millisecond) {
		for _, child := range children() {
			pid, _ := strconv.Atoi(child)
			if !slices.Contains(old, child) && strings.Contains(commandLine(pid), "/git ") && signal(r.World, pid, syscall.SIGKILL) {
				return true
			}
		}
	}
	return r.killOne("/git ")
}

// copyJournals keeps some of the journals as they are now, for a power cut to go back to.
func (r *round) copyJournals() {
	for _, path := range r.journalPaths() {
		if r.random.IntN(4) == 0 {
			r.journals[path] = []byte(r.Read(path))
		}
	}
}

func (r *round) journalPaths() []string {
	paths, _ := filepath.Glob(filepath.Join(r.StateDir(), "runners", "*", "*", "*.jsonl"))
	return paths
}

// powerCut ends every process at one instant. The journals, which are not synced, go back to an earlier content.
func (r *round) powerCut() (hit bool) {
	for _, sig := range []syscall.Signal{syscall.SIGSTOP, syscall.SIGKILL} {
		for _, pid := range r.find("") {
			hit = signal(r.World, pid, sig) || hit
		}
	}
	r.Await("the power to go", func() bool {
		pids := r.find("")
		for _, pid := range pids {
			signal(r.World, pid, syscall.SIGKILL)
		}
		return len(pids) == 0
	})
	for _, path := range r.journalPaths() {
		earlier := r.journals[path]
		if r.random.IntN(2) == 0 {
			earlier = earlier[:r.random.IntN(len(earlier)+1)]
		}
		r.Write(path, string(earlier))
	}
	clear(r.journals)
	return hit
}

// powerCutAfterLanding freezes the server, so that only git can know of the next landing, and then cuts the power.
func (r *round) powerCutAfterLanding() bool {
	servers := r.find(" serve ")
	if len(servers) != 1 || len(r.workTasks(v1alpha1.TaskRunning)) == 0 || !signal(r.World, servers[0], syscall.SIGSTOP) {
		return false
	}
	result := filepath.Join(r.Repo, ".git", "refs", "crewctl", harness.TeamName, r.team().Status.RunID, "result")
	before := r.Read(result)
	for end := time.Now().Add(time.Second); time.Now().Before(end); time.Sleep(time.Millisecond) {
		if r.Read(result) != before {
			return r.powerCut()
		}
	}
	signal(r.World, servers[0], syscall.SIGCONT)
	return false
}
