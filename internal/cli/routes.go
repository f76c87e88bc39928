package cli

import (
	"cmp"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"crewctl.dev/crewctl/api/v1alpha1"
	"crewctl.dev/crewctl/internal/manifest"
	"crewctl.dev/crewctl/internal/routing"
)

const byDefault = "default"

// traced is a value and where it came from.
type traced struct {
	Value string `json:"value"`
	From  string `json:"from"`
}

func (t traced) String() string {
	if t.Value == "" {
		return "-"
	}
	return t.Value + " (" + t.From + ")"
}

// tracedRoute is the resolved route of a role, or of an entry of exec.
type tracedRoute struct {
	Role        string `json:"role"`
	Slot        string `json:"slot,omitempty"`
	Provider    traced `json:"provider"`
	Model       traced `json:"model"`
	Permissions traced `json:"permissions"`
	Agent       traced `json:"agent,omitzero"`
}

// originIn returns a function that finds the line of a field in a Team's manifest, also under a role's alias.
func originIn(team *manifest.Object) func(field string) string {
	return func(field string) string {
		path := strings.Split("spec."+field, ".")
		if path[1] == "roles" {
			for name := range team.Typed.(*v1alpha1.Team).Spec.Roles {
				if role, _ := routing.Canonical(name); role == path[2] {
					path[2] = name
					break
				}
			}
		}
		if _, stated, _ := unstructured.NestedFieldNoCopy(team.Stated.Object, path...); !stated {
			return ""
		}
		place := team.Problemf(strings.Join(path, "."), "")
		return fmt.Sprintf("%s:%d", place.File, place.Line)
	}
}

// possibleCalls returns a call of each role, and then one of each entry of exec.
func possibleCalls(snapshot *v1alpha1.Routing) (calls []routing.Choice) {
	for _, role := range routing.Roles() {
		stage := v1alpha1.StageExec
		if routing.Reviews(role) {
			stage = v1alpha1.StageVerify
		}
		calls = append(calls, routing.Choice{Call: routing.Call{Role: role, Stage: stage}})
	}
	return append(calls, keep(routing.Choices(snapshot, &v1alpha1.Work{}, v1alpha1.StageExec), func(c routing.Choice) bool { return c.Slot > 0 })...)
}

func traceRoutes(snapshot *v1alpha1.Routing, origin func(field string) string) (routes []tracedRoute) {
	for _, call := range possibleCalls(snapshot) {
		route, role := routing.Resolve(snapshot, call.Call), "roles."+call.Role+"."
		row := tracedRoute{
			Role:        call.Role,
			Provider:    traced{string(route.Provider), cmp.Or(origin(role+"provider"), origin("agent.provider"), byDefault)},
			Model:       traced{cmp.Or(route.Model, "inherit"), modelOrigin(snapshot, call.Call, origin)},
			Permissions: traced{string(route.Permissions), cmp.Or(origin(role+"permissions"), origin("agent.permissions"), byDefault)},
		}
		if routing.Reviews(call.Role) {
			row.Permissions = traced{"read-only", byDefault}
		}
		if route.Agent != "" {
			row.Agent = traced{route.Agent, origin(role + "agent")}
		}
		if call.Slot > 0 {
			row.Slot = fmt.Sprintf("exec[%d]: %s", call.Slot-1, call.Role)
			if snapshot.Exec[call.Slot-1].Provider != "" {
				row.Provider.From = origin("exec")
			}
		}
		routes = append(routes, row)
	}
	return routes
}

// modelOrigin names the fields that decide a call's model. It finds them by changing each in turn, so that the rules
// of routing are not written a second time.
func modelOrigin(snapshot *v1alpha1.Routing, call routing.Call, origin func(field string) string) string {
	const other = "another model"
	changes := map[string]func(*v1alpha1.Routing){
		"roles." + call.Role + ".model": func(r *v1alpha1.Routing) {
			route := r.Roles[call.Role]
			route.Model = other
			r.Roles[call.Role] = route
		},
		"agent.model":       func(r *v1alpha1.Routing) { r.Agent.Model = other },
		"costMode":          func(r *v1alpha1.Routing) { r.CostMode = v1alpha1.CostNormal },
		"tierModels.HIGH":   func(r *v1alpha1.Routing) { r.TierModels.High = other },
		"tierModels.MEDIUM": func(r *v1alpha1.Routing) { r.TierModels.Medium = other },
		"tierModels.LOW":    func(r *v1alpha1.Routing) { r.TierModels.Low = other },
	}
	var places []string
	for _, field := range slices.Sorted(maps.Keys(changes)) {
		place := origin(field)
		if place == "" || slices.Contains(places, place) {
			continue
		}
		changed := snapshot.DeepCopy()
		if changes[field](changed); routing.Resolve(changed, call).Model != routing.Resolve(snapshot, call).Model {
			places = append(places, place)
		}
	}
	return cmp.Or(strings.Join(places, ", "), byDefault)
}

// program is a provider's program, and what it would mean if it did not work.
type program struct {
	route    v1alpha1.RoleRoute
	ifFaulty health
}

// programsOf returns each provider, with the command provider once for each program that a routing gives it.
func programsOf(snapshot *v1alpha1.Routing, certain []routing.Call, root string) (programs []program) {
	for _, name := range v1alpha1.Providers() {
		if name != v1alpha1.ProviderCommand {
			programs = append(programs, program{v1alpha1.RoleRoute{Route: v1alpha1.Route{Provider: name}}, unused})
		}
	}
	need := func(call routing.Call, ifFaulty health) {
		route := routing.Resolve(snapshot, call)
		if len(route.Command) > 0 {
			// A program in the repository may be one that setup builds.
			if path := route.Command[0]; !filepath.IsAbs(path) && filepath.Base(path) != path {
				route.Command, ifFaulty = []string{filepath.Join(root, path)}, doubtful
			}
			route.Command = route.Command[:1]
		}
		i := slices.IndexFunc(programs, func(p program) bool {
			return p.route.Provider == route.Provider && slices.Equal(p.route.Command, route.Command)
		})
		if i < 0 {
			programs = append(programs, program{route, ifFaulty})
		} else {
			programs[i] = program{route, ifFaulty}
		}
	}
	for _, call := range possibleCalls(snapshot) {
		need(call.Call, doubtful)
	}
	for _, call := range certain {
		need(call, unusable)
	}
	return programs
}
