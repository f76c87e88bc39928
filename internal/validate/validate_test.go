package validate_test

import (
	"strings"
	"testing"

	"sigs.k8s.io/yaml"

	"crewctl.dev/crewctl/api/v1alpha1"
	"crewctl.dev/crewctl/internal/graph"
	"crewctl.dev/crewctl/internal/validate"
)

func TestTeam(t *testing.T) {
	objects := graph.Graph{"object": {"loop"}}
	for manifest, want := range map[string]string{
		"tasks: [{name: a, blockedBy: [object], role: reviewer}]":        "",
		"tasks: [{name: a}, {name: a}]":                                  `spec.tasks[1].name: the team has another task named "a"`,
		"tasks: [{name: api}, {name: b, blockedBy: [apo]}]":              `spec.tasks[1].blockedBy[0]: unknown blocker "apo"; did you mean "api"?`,
		"tasks: [{name: a, blockedBy: [b]}, {name: b, blockedBy: [a]}]":  "cycle: a -> b -> a",
		"tasks: [{name: loop, blockedBy: [object]}]":                     "cycle: loop -> object -> loop",
		"tasks: [{name: a, role: exector}]":                              `spec.tasks[0].role: unknown role "exector"; did you mean "executor"?`,
		"tasks: [{name: a, provider: command}]":                          "spec.tasks[0].provider: neither agent nor roles.executor has a command",
		"tasks: [{name: a, files: [../up]}]":                             `spec.tasks[0].files[0]: "../up" points outside`,
		"agent: {provider: command}":                                     "spec.agent: the command provider needs a command",
		"agent: {command: [x]}":                                          "spec.agent.command: only the command provider",
		"roles: {reviewer: {}, code-reviewer: {}}":                       "are the same role",
		"roles: {writer: {provider: command, command: [x], agent: one}}": "spec.roles[writer].agent: only the claude provider",
		"env: [{name: CREWCTL_ROLE}]":                                    "spec.env[0].name: crewctl sets",
	} {
		var spec v1alpha1.TeamSpec
		if err := yaml.UnmarshalStrict([]byte(manifest), &spec); err != nil {
			t.Fatal(err)
		}
		if got := validate.Team(&spec, objects).String(); !strings.Contains(got, want) || want == "" && got != "" {
			t.Errorf("%s\n got %q\nwant %q", manifest, got, want)
		}
	}
}
