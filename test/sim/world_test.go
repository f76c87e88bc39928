package sim

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/go-logr/logr"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"crewctl.dev/crewctl/api/v1alpha1"
	"crewctl.dev/crewctl/controllers"
	"crewctl.dev/crewctl/internal/journal"
)

// mostSteps is far more than any run that converges needs.
const mostSteps = 100_000

// odds are the chances of each fault. Each run has its own, and some of them are zero, so that a common fault does not
// hide a rare one.
type odds struct {
	stall, duplicate, relist, conflict, refusal, lostReply, interleave, crash float64
	runnerDeath, brokenHost, agentFails, rateLimit, providerDown, rejection   float64
}

// world is one run. All that happens in it follows from its seed.
type world struct {
	rng    *rand.Rand
	now    time.Time
	odds   odds
	faulty bool
	steps  int
	trace  []func() string

	api    *api
	view   *view
	host   *host
	queues []*queue
	// crashed is true from the controllers' death to their restart. Whatever they still try comes to nothing.
	crashed bool
	// passes holds the reconcilers that are in the middle of a pass, innermost last.
	passes []*queue
	actor  string
	// loseReply, if set, picks a write whose reply is lost.
	loseReply func(written client.Object) bool

	machines []*machine
	results  map[string]*result
	user     user
	ledger
}

// violation is what a run panics with.
type violation string

func newWorld(seed uint64, schemas schemas) *world {
	w := &world{
		rng: rand.New(rand.NewPCG(seed, 0)), now: time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC),
		results: map[string]*result{}, ledger: newLedger(),
	}
	w.api = &api{schemas: schemas, clock: w, tables: map[string]table{}, logs: map[string][]change{}, onWrite: w.written}
	for _, kind := range kinds() {
		w.api.tables[kind] = table{}
	}
	some := func(most float64) float64 { return pick(w, 0, most/5, most) }
	w.odds = odds{
		stall: some(0.15), duplicate: some(0.1), relist: some(0.02), conflict: some(0.1), refusal: some(0.1), lostReply: some(0.15),
		interleave: some(0.6), crash: some(0.01), runnerDeath: some(0.03), brokenHost: some(0.15),
		agentFails: some(0.7), rateLimit: some(0.15), providerDown: some(0.08), rejection: some(0.8),
	}
	w.restart()
	return w
}

func (w *world) Now() time.Time                  { return w.now }
func (w *world) Since(t time.Time) time.Duration { return w.now.Sub(t) }

func (w *world) chance(p float64) bool { return w.rng.Float64() < p }
func (w *world) fault(p float64) bool  { return w.faulty && w.chance(p) }
func (w *world) upTo(most time.Duration) time.Duration {
	return time.Duration(w.rng.Int64N(int64(most)))
}

func pick[T any](w *world, choices ...T) T { return choices[w.rng.IntN(len(choices))] }

func (w *world) logf(format string, args ...any) {
	now := w.now
	w.trace = append(w.trace, func() string { return now.Format("15:04:05.000 ") + fmt.Sprintf(format, args...) })
}

func (w *world) require(holds bool, format string, args ...any) {
	if !holds {
		panic(violation(fmt.Sprintf(format, args...)))
	}
}

// restart gives the controllers a new process, which remembers nothing.
func (w *world) restart() {
	w.logf("the controllers start")
	w.crashed, w.host = false, &host{w: w, hostings: map[string]*hosting{}}
	var set *controllers.Set
	w.view = newView(w, func(before, after client.Object) { set.Observe(before, after) })
	set = controllers.NewSet(connection{w: w}, w.view, w, controllers.Options{
		Host: w.host, Journal: notebook{w}, Log: logr.Discard(), Repository: func() string { return "/repository" },
	})
	w.queues = []*queue{newQueue(w, "team", set.Teams), newQueue(w, "binder", set.Binder), newQueue(w, "worker", set.Workers)}
	set.TeamQueue, set.BinderQueue, set.WorkerQueue = w.queues[0], w.queues[1], w.queues[2]
	w.view.sync()
}

// offerFunc puts forward something that may happen from a time on.
type offerFunc func(at time.Time, do func())

// step makes one thing happen, of all that could. If mayWait, it lets time pass until something can.
func (w *world) step(mayWait bool) (acted bool) {
	var ready []func()
	var soonest time.Time
	offer := func(at time.Time, do func()) {
		if !at.After(w.now) {
			ready = append(ready, do)
		} else if soonest.IsZero() || at.Before(soonest) {
			soonest = at
		}
	}
	if !w.crashed {
		w.view.offer(offer)
		for _, q := range w.queues {
			q.offer(offer)
		}
	} else if len(w.passes) == 0 {
		offer(w.now, w.restart)
	}
	for _, m := range w.machines {
		m.offer(offer)
	}
	w.offerUser(offer)
	if w.steps++; w.steps == mostSteps {
		panic(violation(fmt.Sprintf("the run does not come to rest; at %s these wait for a pass: %v", w.now.Format(time.TimeOnly), w.queues)))
	}
	switch {
	case len(ready) > 0:
		w.now = w.now.Add(w.upTo(400 * time.Microsecond))
		pick(w, ready...)()
	case soonest.IsZero() || !mayWait:
		return false
	default:
		w.now = soonest
	}
	return true
}

// settle runs until nothing more will happen by itself.
func (w *world) settle() {
	for w.step(true) {
	}
}

func (w *world) as(actor string, do func()) {
	before := w.actor
	w.actor = actor
	do()
	w.actor = before
}

// request is one call of the controllers to the API. Others act while it is under way, and it may go wrong.
func (w *world) request(written client.Object, do func() error) error {
	w.meanwhile()
	if !w.crashed && w.fault(w.odds.crash) {
		w.logf("the controllers die")
		w.crashed = true
	}
	if w.crashed || w.fault(w.odds.refusal) {
		return errors.New("connection refused")
	}
	if written != nil {
		w.writes++
		kind, name := kindOf(written), written.GetName()
		if stored := w.api.tables[kind][name]; stored != nil && w.fault(w.odds.conflict) {
			w.as("another client", func() { w.api.commit(kind, name, clone(stored)) })
		}
	}
	err := do()
	if w.meanwhile(); w.fault(w.odds.lostReply) || w.loseReply != nil && w.loseReply(written) {
		w.logf("the reply to %s is lost", w.actor)
		return errors.New("connection reset")
	}
	return err
}

func (w *world) meanwhile() {
	if w.fault(w.odds.interleave) {
		for n := pick(w, 1, 3, 10, 40); n > 0 && w.step(false); n-- {
		}
	}
}

// queue is a work queue: a request waits once, for the earliest time that it was asked for.
type queue struct {
	w          *world
	name       string
	reconciler reconcile.Reconciler
	due        map[string]time.Time
	failures   map[string]int
	// sawTasks and toldTasks are how far the view of Tasks and its handler had come when the current pass began.
	sawTasks, toldTasks int
}

func newQueue(w *world, name string, reconciler reconcile.Reconciler) *queue {
	return &queue{w: w, name: name, reconciler: reconciler, due: map[string]time.Time{}, failures: map[string]int{}}
}

func (q *queue) String() string { return fmt.Sprint(q.name, slices.Sorted(maps.Keys(q.due))) }

func (q *queue) AddAfter(request reconcile.Request, delay time.Duration) {
	if at, waiting := q.due[request.Name]; !waiting || q.w.now.Add(delay).Before(at) {
		q.due[request.Name] = q.w.now.Add(delay)
	}
}

func (q *queue) offer(offer offerFunc) {
	if len(q.due) > 0 && !slices.Contains(q.w.passes, q) {
		for _, name := range slices.Sorted(maps.Keys(q.due)) {
			offer(q.due[name], func() { q.w.as(q.name, func() { q.pass(name) }) })
		}
	}
}

func (q *queue) pass(name string) {
	w, request := q.w, reconcile.Request{NamespacedName: keyOf(name)}
	delete(q.due, name)
	w.passes, q.sawTasks, q.toldTasks = append(w.passes, q), w.view.feeds[kindTask].version, w.view.feeds[kindTask].told
	result, err := q.reconciler.Reconcile(log.IntoContext(context.Background(), logr.Discard()), request)
	w.passes = w.passes[:len(w.passes)-1]
	if err != nil {
		q.AddAfter(request, 5*time.Millisecond<<min(q.failures[name], 11))
		q.failures[name]++
	} else if delete(q.failures, name); result.RequeueAfter > 0 {
		q.AddAfter(request, result.RequeueAfter)
	}
}

// notebook is a journal that only checks what it is given.
type notebook struct{ w *world }

func (notebook) Record(types.NamespacedName, journal.Event) error { return nil }
func (notebook) Forget(types.NamespacedName) error                { return nil }

func (n notebook) WriteHandoffs(_ types.NamespacedName, handoffs []v1alpha1.StageHandoff) error {
	n.w.checkHandoffs(handoffs)
	return nil
}

func (n notebook) AppendNotes(notes journal.Notes) error {
	n.w.require(len(notes.Problems) <= 3, "a run left %d notes", len(notes.Problems))
	return nil
}
