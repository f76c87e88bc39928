package routing_test

import (
	"strings"
	"testing"

	"sigs.k8s.io/yaml"

	"crewctl.dev/crewctl/api/v1alpha1"
	"crewctl.dev/crewctl/internal/routing"
)

func snapshot(t *testing.T, manifest string) *v1alpha1.Routing {
	t.Helper()
	var spec v1alpha1.Routing
	if err := yaml.UnmarshalStrict([]byte(manifest), &spec); err != nil {
		t.Fatal(err)
	}
	return routing.Snapshot(spec)
}

func TestResolve(t *testing.T) {
	type call = routing.Call
	for _, c := range []struct {
		spec string
		call call
		want string
	}{
		{"", call{Role: "planner"}, "claude opus"},
		{"", call{Role: "executor"}, "claude sonnet"},
		{"", call{Role: "explore"}, "claude haiku"},
		{"", call{Role: "executor", Tier: "HIGH"}, "claude opus"},
		{"costMode: economy", call{Role: "planner"}, "claude sonnet"},
		{"costMode: economy", call{Role: "executor"}, "claude haiku"},
		{"costMode: economy", call{Role: "verifier", Stage: "verify"}, "claude sonnet"},
		{"tierModels: {MEDIUM: mine}", call{Role: "executor"}, "claude mine"},
		{"agent: {model: inherit}", call{Role: "planner"}, "claude "},
		{"{agent: {model: big}, roles: {reviewer: {model: LOW}}}", call{Role: "code-reviewer"}, "claude haiku"},
		{"{agent: {model: big}, roles: {writer: {provider: command, command: [x]}}}", call{Role: "writer"}, "command "},
		{"roles: {writer: {provider: command, command: [x], model: its}}", call{Role: "writer", Provider: "claude"}, "claude haiku"},
	} {
		route := routing.Resolve(snapshot(t, c.spec), c.call)
		if got := string(route.Provider) + " " + route.Model; got != c.want || route.Permissions != v1alpha1.PermissionsWorkspace {
			t.Errorf("%q, %+v: got %q with %s permissions, want %q", c.spec, c.call, got, route.Permissions, c.want)
		}
	}
}

func TestTheExecListIsOnlyForExecTasksThatNameNothing(t *testing.T) {
	spec := snapshot(t, "exec: [{role: build-fixer, count: 2}, {role: writer}]")
	for _, c := range []struct {
		work  v1alpha1.Work
		stage v1alpha1.Stage
		want  string
	}{
		{v1alpha1.Work{}, "exec", "debugger writer"}, {v1alpha1.Work{}, "fix", "executor"},
		{v1alpha1.Work{Role: "designer"}, "exec", "designer"}, {v1alpha1.Work{Provider: "claude"}, "exec", "executor"},
	} {
		var roles []string
		for _, choice := range routing.Choices(spec, &c.work, c.stage) {
			roles = append(roles, choice.Role)
		}
		if got := strings.Join(roles, " "); got != c.want {
			t.Errorf("%+v in %s: got %q, want %q", c.work, c.stage, got, c.want)
		}
	}
}
