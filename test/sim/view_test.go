package sim

import (
	"maps"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"crewctl.dev/crewctl/api/v1alpha1"
	"crewctl.dev/crewctl/internal/kube"
)

func keyOf(name string) types.NamespacedName {
	return types.NamespacedName{Namespace: metav1.NamespaceDefault, Name: name}
}

// view is a kube.View in which each kind lags by itself and, as in an informer, the handler lags behind that.
type view struct {
	w       *world
	feeds   map[string]*feed
	handler kube.Handler
}

type feed struct {
	table
	// read is how much of the API's log the table holds, and version is the API's as of then. The handler has been
	// told of all up to told.
	read, version, told int
	stalledUntil        time.Time
	untold              [][2]client.Object
}

func newView(w *world, handler kube.Handler) *view {
	v := &view{w: w, handler: handler, feeds: map[string]*feed{}}
	for _, kind := range kinds() {
		v.feeds[kind] = &feed{table: table{}}
	}
	return v
}

// sync lists the kinds in any order, and tells the handler of every object.
func (v *view) sync() {
	for _, i := range v.w.rng.Perm(len(kinds())) {
		v.relist(kinds()[i])
		for f := v.feeds[kinds()[i]]; len(f.untold) > 0; {
			v.tell(f)
		}
	}
}

// relist is a watch that broke: the changes in between are never seen.
func (v *view) relist(kind string) {
	f, now := v.feeds[kind], v.w.api.tables[kind]
	names := slices.AppendSeq(slices.Collect(maps.Keys(f.table)), maps.Keys(now))
	slices.Sort(names)
	for _, name := range slices.Compact(names) {
		f.untold = append(f.untold, [2]client.Object{f.table[name], now[name]})
	}
	f.table, f.read, f.version = maps.Clone(now), len(v.w.api.logs[kind]), v.w.api.version
}

func (v *view) receive(kind string) {
	f, w := v.feeds[kind], v.w
	if w.fault(w.odds.relist) {
		w.logf("a watch of %ss breaks", kind)
		v.relist(kind)
		return
	}
	next := w.api.logs[kind][f.read]
	f.untold = append(f.untold, [2]client.Object{f.table[next.name], next.object})
	if f.read, f.version = f.read+1, next.version; next.object == nil {
		delete(f.table, next.name)
	} else if f.table[next.name] = next.object; w.fault(w.odds.duplicate) {
		f.untold = append(f.untold, [2]client.Object{next.object, next.object})
	}
	if w.fault(w.odds.stall) {
		f.stalledUntil = w.now.Add(w.upTo(pick(w, 20*time.Millisecond, 500*time.Millisecond, 4*time.Second)))
	}
	if len(f.untold) == 1 && !w.fault(0.3) {
		v.tell(f)
	}
}

func (v *view) tell(f *feed) {
	next := f.untold[0]
	if f.untold = f.untold[1:]; len(f.untold) == 0 {
		f.told = f.version
	}
	v.handler(next[0], next[1])
}

func (v *view) offer(offer offerFunc) {
	for _, kind := range kinds() {
		f := v.feeds[kind]
		if f.read < len(v.w.api.logs[kind]) {
			offer(f.stalledUntil, func() { v.receive(kind) })
		}
		if len(f.untold) > 0 {
			offer(v.w.now, func() { v.tell(f) })
		}
	}
}

func (v *view) Team(key types.NamespacedName) *v1alpha1.Team {
	return get[*v1alpha1.Team](v.feeds[kindTeam].table, key.Name)
}

func (v *view) Worker(key types.NamespacedName) *v1alpha1.Worker {
	return get[*v1alpha1.Worker](v.feeds[kindWorker].table, key.Name)
}

func (v *view) Teams() []*v1alpha1.Team { return list[*v1alpha1.Team](v.feeds[kindTeam].table, "") }

func (v *view) Tasks(team types.NamespacedName) []*v1alpha1.Task {
	return list[*v1alpha1.Task](v.feeds[kindTask].table, team.Name)
}

func (v *view) Workers(team types.NamespacedName) []*v1alpha1.Worker {
	return list[*v1alpha1.Worker](v.feeds[kindWorker].table, team.Name)
}

func (v *view) Bound(worker types.NamespacedName) []*v1alpha1.Task {
	return slices.DeleteFunc(v.Tasks(keyOf("")), func(task *v1alpha1.Task) bool {
		key, running := kube.WorkerOf(task)
		return !running || key != worker
	})
}

// Messages implements kube.View. Simulated agents send none.
func (*view) Messages(types.NamespacedName) []*v1alpha1.Message { return nil }
