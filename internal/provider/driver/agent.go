package driver

import (
	"context"
	"errors"
	"io"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"crewctl.dev/crewctl/api/v1alpha1"
	"crewctl.dev/crewctl/internal/proc"
)

const (
	// interruptWait is how long a program gets to report its usage before it is signalled.
	interruptWait = time.Second
	// lingerWait is how long a program gets to exit after its final result.
	lingerWait   = 5 * time.Second
	pollInterval = 250 * time.Millisecond
	maxQueued    = 256
	maxStderr    = 4 << 10
)

// agent is one running launch.
type agent struct {
	plan    Launch
	request Request
	process *proc.Process

	// input queues text for stdin, so that a program that does not read cannot block the watchdog.
	input   chan string
	inputMu sync.Mutex
	stdout  *lineWriter
	stderr  io.WriteCloser
	// stderrLines is nil unless the adapter reads stderr.
	stderrLines *lineWriter
	// adapterMu is held during each call of the adapter.
	adapterMu sync.Mutex
	// stderrEnd is masked, and is read once the output has ended.
	stderrEnd []byte

	steerer *steerer

	started, alive, inTool, waiting atomic.Bool
	finished, futile                chan struct{}
	setFinished, setFutile          func()
}

func start(program string, plan Launch, request Request) (*agent, error) {
	a := &agent{plan: plan, request: request, finished: make(chan struct{}), futile: make(chan struct{})}
	a.setFinished = sync.OnceFunc(func() { close(a.finished) })
	a.setFutile = sync.OnceFunc(func() { close(a.futile) })
	if plan.Steer == nil {
		request.Steer = nil
	}
	a.steerer = newSteerer(request.Steer, a.steer, func(text string) { request.Logf("[message] %s", request.Shorten(text, maxShown)) })
	spec := proc.Spec{
		Argv: append([]string{program}, plan.Args...), Dir: request.Dir, Env: plan.Env, Mark: request.Mark,
		Stdin: strings.NewReader(plan.Input),
	}
	if plan.Parse == nil {
		a.started.Store(true)
		output := io.MultiWriter(writerFunc(func([]byte) { a.alive.Store(true) }), request.Log)
		spec.Stdout, spec.Stderr = output, output
	} else {
		a.stdout = &lineWriter{line: a.parse, tooLong: func() {
			a.alive.Store(true)
			request.Logf("[crewctl: skipped an event of more than %d MiB]", maxLine>>20)
		}}
		if plan.ParseStderr != nil {
			a.stderrLines = &lineWriter{line: a.parseStderr, tooLong: func() {}}
		}
		a.stderr = request.Secrets.Writer(writerFunc(a.keepStderr))
		spec.Stdout, spec.Stderr = a.stdout, a.stderr
	}
	if plan.Converses || plan.Nudge != "" || plan.Interrupt != "" {
		r, w, err := os.Pipe()
		if err != nil {
			return nil, err
		}
		defer func() { _ = r.Close() }()
		spec.Stdin, a.input = r, make(chan string, maxQueued)
		a.send(plan.Input)
		go feed(w, a.input)
	}
	var err error
	if a.process, err = proc.Start(spec); err != nil {
		a.closeInput()
		return nil, err
	}
	return a, nil
}

func feed(stdin *os.File, input <-chan string) {
	for text := range input {
		_, _ = stdin.WriteString(text) // It fails once the program has gone.
	}
	_ = stdin.Close()
}

// send reports whether the text is on its way.
func (a *agent) send(text string) bool {
	if text == "" {
		return false
	}
	a.inputMu.Lock()
	defer a.inputMu.Unlock()
	select {
	case a.input <- text:
		return true
	default:
		return false
	}
}

func (a *agent) closeInput() {
	a.inputMu.Lock()
	defer a.inputMu.Unlock()
	if a.input != nil {
		close(a.input)
		a.input = nil
	}
}

func (a *agent) keepStderr(p []byte) {
	if a.stderrLines != nil {
		_, _ = a.stderrLines.Write(p)
	} else {
		_, _ = a.request.Log.Write(p)
	}
	a.stderrEnd = append(a.stderrEnd, p...)
	a.stderrEnd = a.stderrEnd[max(0, len(a.stderrEnd)-maxStderr):]
}

func (a *agent) parseStderr(line []byte) {
	a.adapterMu.Lock()
	defer a.adapterMu.Unlock()
	if a.plan.ParseStderr(line).Stop {
		a.setFutile()
	}
}

func (a *agent) poll() {
	a.adapterMu.Lock()
	defer a.adapterMu.Unlock()
	if a.plan.Poll().Stop {
		a.setFutile()
	}
}

func (a *agent) nudge() bool {
	a.adapterMu.Lock()
	defer a.adapterMu.Unlock()
	return a.send(a.plan.Nudge)
}

func (a *agent) steer(id, text string) {
	a.adapterMu.Lock()
	defer a.adapterMu.Unlock()
	a.send(a.plan.Steer(id, text))
}

func (a *agent) parse(line []byte) {
	a.adapterMu.Lock()
	defer a.adapterMu.Unlock()
	signal := a.plan.Parse(line)
	a.send(signal.Reply)
	if signal.Nudge != "" {
		a.plan.Nudge = signal.Nudge
	}
	a.steerer.note(signal)
	a.inTool.Store(signal.InTool)
	a.waiting.Store(signal.Waiting)
	if signal.Started {
		a.started.Store(true)
	}
	if signal.Alive {
		a.alive.Store(true)
	}
	if signal.Finished {
		a.setFinished()
	}
	if signal.Stop {
		a.setFutile()
	}
}

// supervise waits for the agent's end. The verdict has an outcome if the agent was stopped before it finished.
func (a *agent) supervise(ctx context.Context) (Ending, verdict) {
	go a.steerer.run()
	defer a.steerer.end()
	running, stop := context.WithCancel(context.Background())
	defer stop()
	defer context.AfterFunc(ctx, func() {
		if errors.Is(context.Cause(ctx), proc.ErrForce) {
			a.process.Kill()
		}
	})()
	var ending Ending
	var waitErr error
	exited := make(chan struct{})
	go func() {
		defer close(exited)
		ending.Exit, waitErr = a.process.Wait(running)
	}()

	decision := a.watch(ctx, exited)
	a.windDown(ctx, exited)
	stop()
	<-exited

	if a.stdout != nil {
		a.stdout.flush()
		_ = a.stderr.Close()
	}
	if a.stderrLines != nil {
		a.stderrLines.flush()
	}
	ending.Stderr = strings.TrimSpace(string(a.stderrEnd))
	ending.Stopped = decision.outcome != "" || errors.Is(waitErr, context.Canceled)
	switch {
	case decision.outcome == "" && ctx.Err() != nil && !ending.Exit.Success():
		// A forced end can reach the process before watch sees it.
		ending.Stopped, decision = true, verdict{outcome: v1alpha1.OutcomeInterrupted, message: interruption(ctx)}
	case errors.Is(waitErr, proc.ErrSurvivor):
		a.request.Logf("[crewctl: %v]", waitErr)
	}
	return ending, decision
}

// windDown gives the program its chance to exit by itself.
func (a *agent) windDown(ctx context.Context, exited <-chan struct{}) {
	select {
	case <-a.finished:
		a.closeInput()
		select {
		case <-exited:
		case <-a.futile:
		case <-ctx.Done():
		case <-time.After(lingerWait):
		}
	default:
		asked := a.started.Load() && a.send(a.plan.Interrupt)
		a.closeInput()
		if asked {
			select {
			case <-exited:
			case <-time.After(interruptWait):
			}
		}
	}
}

// watch returns when the agent has exited, has finished, or has to be stopped.
func (a *agent) watch(ctx context.Context, exited <-chan struct{}) verdict {
	dog := watchdog{limits: a.request.Timeouts, last: observation{now: time.Now(), started: a.started.Load()}}
	ticker := time.NewTicker(a.request.Timeouts.interval())
	defer ticker.Stop()
	var polls <-chan time.Time
	if a.plan.Poll != nil {
		polls = time.Tick(pollInterval)
	}
	quiet := false
	defer func() {
		if quiet {
			a.request.OnQuiet(false)
		}
	}()
	for {
		select {
		case <-exited:
			return verdict{}
		case <-a.finished:
			return verdict{}
		case <-a.futile:
			return verdict{}
		case <-ctx.Done():
			return verdict{outcome: v1alpha1.OutcomeInterrupted, message: interruption(ctx)}
		case <-polls:
			a.poll()
			continue
		case <-ticker.C:
		}
		decision := dog.observe(a.observe())
		if decision.outcome != "" {
			return decision
		}
		if decision.quiet != quiet {
			if quiet = decision.quiet; quiet && a.nudge() {
				a.request.Logf("[crewctl: no sign of life for %s; asked the agent for its status]", a.request.Timeouts.Nudge)
			}
			a.request.OnQuiet(quiet)
		}
	}
}

func (a *agent) observe() observation {
	o := observation{now: time.Now(), started: a.started.Load(), alive: a.alive.Swap(false) || a.waiting.Load()}
	switch {
	case a.plan.Parse == nil || !o.started:
		o.cpu = a.process.CPU()
	case a.inTool.Load():
		// An agent CLI ticks over while it waits, so only what it started counts.
		_, o.cpu = a.process.CPUSplit()
	}
	return o
}
