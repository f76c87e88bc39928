package sim

import (
	"fmt"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"crewctl.dev/crewctl/api/v1alpha1"
	"crewctl.dev/crewctl/internal/lifecycle"
)

// user is a person who acts at random.
type user struct {
	teams   []string
	actions int
	at      time.Time
	// verbs is the share of all verbs that this person uses.
	verbs []func(team string)
	// replacing is a team that is applied again, with objects of its own, the moment that it has gone.
	replacing string
}

func (w *world) offerUser(offer offerFunc) {
	u := &w.user
	if u.actions == 0 {
		return
	}
	if team := u.replacing; team != "" && w.api.team(team) == nil {
		offer(w.now, func() {
			u.replacing = ""
			w.as("user", func() { w.addTask(team); w.addWorker(team); w.applyTeam(team) })
		})
	}
	offer(u.at, func() {
		team := pick(w, u.teams...)
		w.as("user", func() {
			if w.api.team(team) == nil && w.chance(0.7) {
				for _, team := range pick(w, []string{team}, u.teams) {
					w.applyTeam(team)
				}
			} else {
				pick(w, u.verbs...)(team)
			}
		})
		u.at = w.now.Add(w.upTo(pick(w, 5*time.Millisecond, 200*time.Millisecond, 3*time.Second, 6*time.Second)))
		u.actions--
		w.faulty = u.actions > 0
	})
}

func (w *world) hireUser() {
	spec := func(change func(*v1alpha1.TeamSpec)) func(string) {
		return func(team string) { w.editTeam(team, change) }
	}
	all := []func(string){
		spec(func(s *v1alpha1.TeamSpec) { s.Workers = w.someWorkers() }),
		spec(func(s *v1alpha1.TeamSpec) { s.State, s.Force = v1alpha1.StateSuspended, w.chance(0.3) }),
		spec(func(s *v1alpha1.TeamSpec) { s.State, s.Force = v1alpha1.StateCancelled, w.chance(0.3) }),
		spec(func(s *v1alpha1.TeamSpec) { s.Stage = w.someStage() }),
		spec(func(s *v1alpha1.TeamSpec) { s.Budget = w.someBudget() }),
		spec(func(s *v1alpha1.TeamSpec) { s.Checks = w.someChecks() }),
		spec(func(s *v1alpha1.TeamSpec) { s.Tasks = w.someTasks(w.rng.IntN(6)) }),
		spec(func(s *v1alpha1.TeamSpec) {
			s.Tasks = append(s.Tasks, v1alpha1.NamedTask{Name: fmt.Sprint("t", len(s.Tasks)), Work: w.someWork(len(s.Tasks) + 1)})
		}),
		w.resume, w.rerun, w.retry, w.skip, w.applyTeam, w.addTask, w.addWorker, w.drainWorker,
		func(team string) { w.remove(w.api.tables[kindTeam][team]) },
		func(team string) { w.remove(w.api.tables[kindTeam][team]); w.user.replacing = team },
		func(team string) { w.removeOne(kindTask, team) },
		func(team string) { w.removeOne(kindWorker, team) },
	}
	// Most people do as the team asks, now and then.
	verbs := []func(string){w.followAdvice}
	share := pick(w, 0.15, 0.4, 1)
	for _, verb := range all {
		if w.chance(share) {
			verbs = append(verbs, verb)
		}
	}
	w.user = user{teams: []string{"red", "blue"}[:pick(w, 1, 1, 2)], actions: 3 + w.rng.IntN(25), verbs: verbs}
	w.faulty = true
}

func (w *world) someWorkers() *int32 { return pick(w, nil, nil, new(int32(w.rng.IntN(5)))) }
func (w *world) someChecks() []string {
	return pick(w, nil, []string{"test"}, []string{"test", "lint"})
}

func (w *world) someStage() v1alpha1.Stage {
	return pick(w, "", "", "", "", v1alpha1.StagePlan, v1alpha1.StagePRD, v1alpha1.StageExec, v1alpha1.StageVerify)
}

func (w *world) someBudget() v1alpha1.Budget {
	if w.chance(0.7) {
		return v1alpha1.Budget{}
	}
	return pick(w, v1alpha1.Budget{USD: new(0.5)}, v1alpha1.Budget{Tokens: new(int64(300))}, v1alpha1.Budget{Duration: "3s"})
}

// someWork may be blocked by the tasks t0 up to t(before-1).
func (w *world) someWork(before int) v1alpha1.Work {
	work := v1alpha1.Work{Description: pick(w, "this", "that"), Files: pick(w, nil, []string{"a.go"}, []string{"b.go"}), ReadOnly: w.chance(0.1)}
	for i := range before {
		if w.chance(0.25) {
			work.BlockedBy = append(work.BlockedBy, fmt.Sprint("t", i))
		}
	}
	if w.chance(0.15) {
		work.Owner = pick(w, "worker-1", "worker-2", "nobody")
	}
	return work
}

func (w *world) someTasks(n int) (tasks []v1alpha1.NamedTask) {
	for i := range n {
		tasks = append(tasks, v1alpha1.NamedTask{Name: fmt.Sprint("t", i), Work: w.someWork(i)})
	}
	return tasks
}

func meta(name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Name: name, Namespace: metav1.NamespaceDefault}
}

// applyTeam makes a team, or applies it again as it is.
func (w *world) applyTeam(name string) {
	if w.api.team(name) != nil {
		w.editTeam(name, func(*v1alpha1.TeamSpec) {})
		return
	}
	spec := v1alpha1.TeamSpec{
		Goal: pick(w, "", "the goal", "the goal"), Tasks: w.someTasks(pick(w, 0, 0, 2, 6)), Checks: w.someChecks(),
		Workers: w.someWorkers(), Stage: w.someStage(), Budget: w.someBudget(), MaxAttempts: pick[int32](w, 0, 1, 2),
		MaxFixLoops:    pick(w, nil, new(int32(1))),
		ConflictPolicy: pick(w, v1alpha1.ConflictRefuse, v1alpha1.ConflictAdopt, v1alpha1.ConflictArtifactOnly),
	}
	if w.chance(0.2) {
		spec.Exec = []v1alpha1.ExecSlot{{Count: 1}, {Role: "writer", Count: 1}}
	}
	if w.chance(0.25) {
		spec.Ralph = &v1alpha1.Ralph{MaxIterations: 2}
	}
	w.add(&v1alpha1.Team{ObjectMeta: meta(name), Spec: spec})
}

func (w *world) add(object client.Object) {
	must(object, client.IgnoreAlreadyExists(w.api.create(object)))
}

func edit[T client.Object](w *world, stored T, change func(T)) {
	changed := clone(stored)
	change(changed)
	must(changed, w.api.update(changed, false))
}

func (w *world) editTeam(name string, change func(*v1alpha1.TeamSpec)) {
	if team := w.api.team(name); team != nil {
		edit(w, team, func(team *v1alpha1.Team) { change(&team.Spec) })
	}
}

func (w *world) remove(object client.Object) {
	if object != nil {
		must(object, w.api.delete(object))
	}
}

func (w *world) removeOne(kind, team string) {
	if objects := list[client.Object](w.api.tables[kind], team); len(objects) > 0 {
		w.remove(pick(w, objects...))
	}
}

func (w *world) addTask(team string) {
	task := &v1alpha1.Task{ObjectMeta: meta(fmt.Sprint(team, w.rng.IntN(4))), Spec: v1alpha1.TaskSpec{Team: team, Work: w.someWork(1)}}
	if w.chance(0.3) {
		task.Spec.BlockedBy = []string{fmt.Sprint(team, w.rng.IntN(4))}
	}
	w.add(task)
}

func (w *world) addWorker(team string) {
	w.add(&v1alpha1.Worker{ObjectMeta: meta(fmt.Sprint(team, "-own-", w.rng.IntN(2))), Spec: v1alpha1.WorkerSpec{Team: team}})
}

func (w *world) drainWorker(team string) {
	if workers := w.api.workers(team); len(workers) > 0 {
		edit(w, pick(w, workers...), func(worker *v1alpha1.Worker) { worker.Spec.Drain = !worker.Spec.Drain })
	}
}

func (w *world) resume(name string) {
	if team := w.api.team(name); team != nil {
		edit(w, team, func(team *v1alpha1.Team) {
			team.Spec.State, team.Spec.Force = v1alpha1.StateRunning, false
			metav1.SetMetaDataAnnotation(&team.ObjectMeta, v1alpha1.AnnotationResume, fmt.Sprint(w.api.version))
		})
	}
}

func (w *world) rerun(team string) {
	w.editTeam(team, func(s *v1alpha1.TeamSpec) {
		s.Run, s.State, s.Force = fmt.Sprint(w.api.version), v1alpha1.StateRunning, false
	})
}

func (w *world) tasksIn(name string, phases ...v1alpha1.TaskPhase) []*v1alpha1.Task {
	team := w.api.team(name)
	return slices.DeleteFunc(w.api.tasks(name), func(task *v1alpha1.Task) bool {
		return team == nil || !task.InRun(team.Status.RunID) || !slices.Contains(phases, lifecycle.Phase(task, &team.Status))
	})
}

func (w *world) retry(team string) {
	for _, task := range w.tasksIn(team, v1alpha1.TaskFailed) {
		if task.Status.Reason != string(v1alpha1.OutcomeRejected) {
			edit(w, task, func(task *v1alpha1.Task) { task.Spec.Retry++ })
		}
	}
}

func (w *world) skip(team string) {
	if tasks := w.tasksIn(team, v1alpha1.TaskFailed, v1alpha1.TaskPending); len(tasks) > 0 {
		edit(w, pick(w, tasks...), func(task *v1alpha1.Task) { task.Spec.Skip = true })
	}
}

// followAdvice does what a team's message asks for, which must be enough to move it.
func (w *world) followAdvice(name string) {
	team := w.api.team(name)
	if team == nil || strings.HasPrefix(team.Status.Message, "following") {
		return
	}
	says := func(words string) bool { return strings.Contains(team.Status.Message, words) }
	switch reason := team.Status.Reason; {
	case says("`crewctl rerun"):
		w.rerun(name)
	case says("--budget"):
		w.editTeam(name, func(s *v1alpha1.TeamSpec) { s.Budget = v1alpha1.Budget{} })
	case says("`crewctl resume"):
		w.resume(name)
	case says("`crewctl approve"):
		w.editTeam(name, func(s *v1alpha1.TeamSpec) { s.Stage = v1alpha1.StageComplete })
	case says("`crewctl scale"):
		w.editTeam(name, func(s *v1alpha1.TeamSpec) { s.Workers = new(int32(2)) })
	case reason == v1alpha1.ReasonFixLoopsExhausted:
		w.editTeam(name, func(s *v1alpha1.TeamSpec) { s.MaxFixLoops = new(team.Status.FixLoops + 1) })
	case reason == v1alpha1.ReasonIterationsExhausted:
		w.editTeam(name, func(s *v1alpha1.TeamSpec) { s.Ralph.MaxIterations++ })
	case says("`crewctl retry"):
		w.retry(name)
	case says("`crewctl skip"):
		for _, task := range w.tasksIn(name, v1alpha1.TaskPending) {
			edit(w, task, func(task *v1alpha1.Task) { task.Spec.Skip = true })
		}
	case reason == v1alpha1.ReasonNoWork:
		w.editTeam(name, func(s *v1alpha1.TeamSpec) { s.Tasks = w.someTasks(2) })
	case reason == v1alpha1.ReasonInvalidSpec:
		w.editTeam(name, func(s *v1alpha1.TeamSpec) { s.Tasks = []v1alpha1.NamedTask{{Name: fmt.Sprint("sound", w.steps)}} })
		for _, task := range w.api.tasks(name) {
			if task.Origin() == v1alpha1.OriginObject {
				edit(w, task, func(task *v1alpha1.Task) { task.Spec.BlockedBy = nil })
			}
		}
	}
}
