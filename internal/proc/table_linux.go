package proc

import (
	"bytes"
	"os"
	"strconv"
	"strings"
	"time"
)

// The fields of /proc/PID/stat, numbered as in proc(5).
const (
	statState        = 3
	statParent       = 4
	statSession      = 6
	statFlags        = 9
	statUser         = 14
	statSystem       = 15
	statReapedUser   = 16
	statReapedSystem = 17
	statThreads      = 20
	statStart        = 22
	statCodeStart    = 26
)

const (
	// tick is the unit of times in /proc.
	tick = 10 * time.Millisecond
	// flagsNoProgram are PF_EXITING and PF_KTHREAD.
	flagsNoProgram = 0x4 | 0x200000
)

func procPath(pid int, name string) string { return "/proc/" + strconv.Itoa(pid) + "/" + name }

// stat holds the fields that follow the program's name, which may itself hold spaces and parentheses.
type stat []string

func readStat(pid int) (stat, bool) {
	data, err := os.ReadFile(procPath(pid, "stat"))
	fields := strings.Fields(string(data[bytes.LastIndexByte(data, ')')+1:]))
	return fields, err == nil && len(fields) > statCodeStart-statState
}

func (s stat) number(field int) int64 {
	n, _ := strconv.ParseInt(s[field-statState], 10, 64)
	return n
}

func inspect(pid int) (entry, bool) {
	s, ok := readStat(pid)
	if !ok {
		return entry{}, false
	}
	return entry{
		identity: identity{pid: pid, born: s.number(statStart)},
		parent:   int(s.number(statParent)),
		session:  int(s.number(statSession)),
		// A process whose first thread has exited shows as a zombie while the others run.
		dead:      (s[0] == "Z" || s[0] == "X") && s.number(statThreads) <= 1,
		cpu:       time.Duration(s.number(statUser)+s.number(statSystem)) * tick,
		reapedCPU: time.Duration(s.number(statReapedUser)+s.number(statReapedSystem)) * tick,
	}, true
}

func markOf(pid int) string {
	mark, _ := readMark(pid)
	return mark
}

func readMark(pid int) (string, error) {
	data, err := os.ReadFile(procPath(pid, "environ"))
	if err == nil && !bytes.Contains(data, []byte(MarkVariable)) {
		// An exec empties the environment for a moment, and cuts short a read that is under way.
		awaitExec(pid)
		data, err = os.ReadFile(procPath(pid, "environ"))
	}
	return Getenv(strings.Split(string(data), "\x00"), MarkVariable), err
}

func awaitExec(pid int) {
	for range 200 {
		s, ok := readStat(pid)
		if !ok || s.number(statCodeStart) != 0 || s.number(statFlags)&flagsNoProgram != 0 {
			return
		}
		time.Sleep(time.Millisecond)
	}
}

func commandOf(pid int) string {
	data, _ := os.ReadFile(procPath(pid, "cmdline"))
	return strings.TrimSpace(strings.ReplaceAll(string(data), "\x00", " "))
}

func allPIDs() ([]int, error) {
	names, err := namesIn("/proc")
	return numbers(names), err
}

func namesIn(dir string) ([]string, error) {
	file, err := os.Open(dir)
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }()
	return file.Readdirnames(-1)
}

func numbers(words []string) []int {
	var found []int
	for _, word := range words {
		if n, err := strconv.Atoi(word); err == nil {
			found = append(found, n)
		}
	}
	return found
}

func childrenOfThread(pid, thread int) ([]int, error) {
	data, err := os.ReadFile(procPath(pid, "task/"+strconv.Itoa(thread)+"/children"))
	return numbers(strings.Fields(string(data))), err
}

func childrenOf(pid int) []int {
	var all []int
	threads, _ := namesIn(procPath(pid, "task"))
	for _, thread := range numbers(threads) {
		children, _ := childrenOfThread(pid, thread)
		all = append(all, children...)
	}
	return all
}

// openFiles maps each descriptor of a process to what it refers to, such as "pipe:[1234]".
func openFiles(pid int) map[string]string {
	files := map[string]string{}
	descriptors, _ := namesIn(procPath(pid, "fd"))
	for _, fd := range descriptors {
		if target, err := os.Readlink(procPath(pid, "fd/"+fd)); err == nil {
			files[fd] = target
		}
	}
	return files
}
