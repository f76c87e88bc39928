package omc

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
	"sigs.k8s.io/yaml"

	"crewctl.dev/crewctl/api/v1alpha1"
	"crewctl.dev/crewctl/internal/routing"
)

const (
	user    = "home/.config/claude-omc/config.jsonc"
	project = "repo/.claude/omc.jsonc"
)

type given = map[string]string

// load takes files by their paths and variables by their names, and returns what was said with short paths.
func load(t *testing.T, all given) (settings Settings, said string) {
	t.Helper()
	root, err := filepath.EvalSymlinks(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	env := given{"HOME": filepath.Join(root, "home")}
	for name, content := range all {
		if path := filepath.Join(root, name); !strings.Contains(name, "/") {
			env[name] = strings.ReplaceAll(content, "ROOT", root)
		} else if os.MkdirAll(filepath.Dir(path), 0o700) != nil || os.WriteFile(path, []byte(content), 0o600) != nil {
			t.Fatalf("cannot write %s", path)
		}
	}
	settings, err = Load(filepath.Join(root, "repo", "sub"), filepath.Join(root, "repo"), func(name string) string { return env[name] })
	if said = settings.Warnings.Error(); err != nil {
		said = "error: " + err.Error()
	}
	return settings, strings.ReplaceAll(said, root+"/", "")
}

func roles(entries string) string { return `{"team": {"roleRouting": {` + entries + `}}}` }

func TestSettings(t *testing.T) {
	const sample = "// mine\n{\"team\": {\"roleRouting\": {\n/* x */ \"reviewer\": {\"provider\": \"codex\",},}}} // end"
	wide, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(sample)
	const reviewer = "roles: {code-reviewer: {provider: codex}}"
	for name, c := range map[string]struct {
		given      given
		want, said string
	}{
		"nothing":          {given{}, "", ""},
		"only comments":    {given{project: "// later", user: "", RolesVariable: " "}, "", ""},
		"comments":         {given{project: sample}, reviewer, ""},
		"BOM and CRLF":     {given{project: "\ufeff" + strings.ReplaceAll(sample, "\n", "\r\n")}, reviewer, ""},
		"CR":               {given{project: strings.ReplaceAll(sample, "\n", "\r")}, reviewer, ""},
		"UTF-16":           {given{project: wide}, reviewer, ""},
		"XDG_CONFIG_HOME":  {given{"XDG_CONFIG_HOME": "ROOT/xdg", "xdg/claude-omc/config.jsonc": sample, user: "bad"}, reviewer, ""},
		"the nearest file": {given{"repo/sub/.claude/omc.jsonc": sample, project: "bad"}, reviewer, ""},
		"above the root":   {given{"./.claude/omc.jsonc": sample}, "", ""},
		"other settings":   {given{project: `{"hud": [1], "routing": {"enabled": 7}, "team": {"roleRouting": null, "ops": {"monitorIntervalMs": 5}}}`}, "", ""},
		"ops": {
			given{user: `{"team": {"ops": {"maxAgents": 4, "shutdownTimeoutMs": 1500}}}`, project: `{"team": {"ops": {"maxAgents": 7, "defaultAgentType": "grok"}}}`},
			"{maxWorkers: 7, timeouts: {shutdown: 1.5s}, agent: {provider: grok}}", "",
		},
		"too many agents": {given{project: `{"team": {"ops": {"maxAgents": 500}}}`}, "maxWorkers: 100", project + ":1: team.ops.maxAgents: is taken as 100"},
		"layers merge by field, across aliases": {
			given{
				user:          roles(`"critic": {"provider": "gemini", "model": "m1"}, "writer": {"model": "HIGH"}, "debugger": {"provider": "grok"}`),
				project:       roles(`"harsh-critic": {"provider": "grok"}, "build-fixer": {"provider": "cursor"}`),
				RolesVariable: `{"critic": {"provider": "codex"}}`,
			},
			"roles: {critic: {provider: codex, model: m1}, writer: {model: HIGH}, debugger: {provider: cursor}}", "",
		},
		"a role beside its alias": {
			given{project: roles(`"reviewer": {"provider": "grok"}, "code-reviewer": {"provider": "codex"}`)}, reviewer, `reviewer: is not read, because "code-reviewer"`,
		},
		"a repeated key": {given{project: roles(`"reviewer": {"model": "m"}, "reviewer": {"provider": "codex"}`)}, reviewer, ""},
		"tier models": {
			given{"OMC_MODEL_LOW": "l0", "OMC_MODEL_HIGH": "h0", user: `{"routing": {"tierModels": {"HIGH": " h1 ", "MEDIUM": "m1"}}}`, project: `{"routing": {"tierModels": {"MEDIUM": "m2", "LOW": ""}}}`},
			"tierModels: {HIGH: h1, MEDIUM: m2, LOW: l0}", "",
		},
		"a route with no provider is claude's": {
			given{project: `{"team": {"ops": {"defaultAgentType": "codex"}, "roleRouting": {"planner": {"model": "opus"}, "orchestrator": {"model": "opus"}}}}`},
			"{agent: {provider: codex}, roles: {planner: {provider: claude, model: opus}}}", "",
		},
		"the orchestrator": {given{project: roles(`"orchestrator": {"model": "inherit"}`)}, "roles: {orchestrator: {model: inherit}}", ""},
		"agents": {
			given{project: roles(`"executor": {"agent": "gitMaster"}, "reviewer": {"agent": "codeReviewer"}, "critic": {"provider": "codex", "agent": "analyst"}`)},
			"roles: {executor: {agent: git-master}, critic: {provider: codex}}", "",
		},
		"other providers' models": {
			given{
				user:                     `{"externalModels": {"defaults": {"codexModel": "c1", "grokModel": "g1"}}, "team": {"ops": {"defaultAgentType": "codex"}}}`,
				"OMC_GROK_DEFAULT_MODEL": "g2", project: roles(`"critic": {"provider": "grok", "model": "HIGH"}, "writer": {"provider": "grok", "model": "own"}`),
			},
			"{agent: {provider: codex, model: c1}, roles: {critic: {provider: grok, model: g2}, writer: {provider: grok, model: own}}}", "",
		},
		"a misspelt key":         {given{project: roles(`"critic": {"modl": "x"}`)}, "", `critic.modl: is not read; did you mean "model"?`},
		"bad JSON in a variable": {given{project: sample, RolesVariable: "{critic"}, reviewer, RolesVariable + ": not valid JSON"},
		"a list in a variable":   {given{RolesVariable: "[]"}, "", RolesVariable + ": must be an object"},
		"bad entries in a variable": {
			given{RolesVariable: `{"critc": {}, "writer": {"provider": "codx", "model": "gpt"}, "planner": {"model": "--x"}, "reviewer": {"provider": "codex"}}`},
			reviewer, RolesVariable + `: critc: unknown role "critc"; did you mean "critic"?`,
		},
		"an unknown role":     {given{user: roles("\n\n\"codeReviewer\": {}")}, "", "error: " + user + `:3: team.roleRouting.codeReviewer: unknown role "codeReviewer"; did you mean "code-reviewer"?`},
		"an unknown provider": {given{project: roles("\"critic\": {\n\"provider\": \"gemni\"}")}, "", "error: " + project + `:2: team.roleRouting.critic.provider: unknown provider "gemni"; did you mean "gemini"?`},
		"a flag as a model":   {given{project: roles(`"critic": {"model": "--yolo"}`)}, "", "error: " + project + ":1: team.roleRouting.critic.model: "},
		"a route as text":     {given{project: roles(`"critic": "codex"`)}, "", "error: " + project + ":1: team.roleRouting.critic: must be an object"},
		"a number as text":    {given{project: `{"team": {"ops": {"maxAgents": "5"}}}`}, "", "error: " + project + ":1: team.ops.maxAgents: must be a whole number"},
		"a moved orchestrator": {
			given{project: roles(`"orchestrator": {"provider": "codex"}`)}, "", "error: " + project + ":1: team.roleRouting.orchestrator.provider: the orchestrator takes only a model",
		},
		"bad JSON":     {given{project: "{\n\"a\": 1\n\"b\": 2}"}, "", "error: " + project + ":3: not valid JSON: column 1"},
		"a huge file":  {given{project: strings.Repeat(" ", maxBytes+1)}, "", "error: " + project + ": cannot be read: it is larger than 128 KiB"},
		"deep nesting": {given{project: strings.Repeat("[", maxBytes)}, "", "error: " + project},
	} {
		t.Run(name, func(t *testing.T) {
			settings, said := load(t, c.given)
			var want v1alpha1.TeamSpec
			if err := yaml.UnmarshalStrict([]byte(c.want), &want); err != nil {
				t.Fatal(err)
			}
			got, _ := yaml.Marshal(settings.Spec)
			if wanted, _ := yaml.Marshal(want); string(got) != string(wanted) {
				t.Errorf("got\n%swant\n%s", got, wanted)
			}
			if !strings.Contains(said, c.said) || c.said == "" && said != "" || strings.HasPrefix(said, "error") != strings.HasPrefix(c.said, "error") {
				t.Errorf("said %q, want %q", said, c.said)
			}
		})
	}
}

func TestClaudesTierModelsReachNoOtherProvider(t *testing.T) {
	settings, _ := load(t, given{project: `{"routing": {"tierModels": {"HIGH": "big", "MEDIUM": "fair"}},
		"team": {"roleRouting": {"critic": {"provider": "codex"}, "designer": {"provider": "gemini", "model": "MEDIUM"}}}}`})
	for role, want := range map[string]string{routing.Planner: "big", routing.Critic: "", routing.Designer: ""} {
		if got := routing.Resolve(routing.Snapshot(settings.Spec.Routing), routing.Call{Role: role}).Model; got != want {
			t.Errorf("the %s's model is %q, want %q", role, got, want)
		}
	}
}
