package omc

import (
	"cmp"
	"errors"
	"maps"
	"slices"
	"time"

	"crewctl.dev/crewctl/api/v1alpha1"
	"crewctl.dev/crewctl/internal/manifest"
	"crewctl.dev/crewctl/internal/routing"
	"crewctl.dev/crewctl/internal/text"
)

// mostWorkers is the highest maxWorkers that a Team takes.
const mostWorkers = 100

var (
	tiers             = []v1alpha1.Tier{v1alpha1.TierHigh, v1alpha1.TierMedium, v1alpha1.TierLow}
	externalProviders = []v1alpha1.Provider{
		v1alpha1.ProviderCodex, v1alpha1.ProviderGemini, v1alpha1.ProviderAntigravity, v1alpha1.ProviderGrok, v1alpha1.ProviderCursor,
	}
	// agentNames maps the keys by which the settings name agents to the names that Claude Code knows them by.
	agentNames = map[string]string{
		"codeReviewer": "code-reviewer", "codeSimplifier": "code-simplifier", "documentSpecialist": "document-specialist",
		"gitMaster": "git-master", "qaTester": "qa-tester", "securityReviewer": "security-reviewer", "testEngineer": "test-engineer",
	}
)

type setting struct {
	value  string
	origin Origin
}

// loader lays sources over each other, field by field.
type loader struct {
	Settings
	faults manifest.Problems
	// providerModels has the model of each provider but claude, for routes that name none.
	providerModels map[v1alpha1.Provider]setting
	// probe is a Team on which values are tried, so that the Team's schema alone says which are valid.
	probe *manifest.Object
}

func (l *loader) warn(at node, format string, args ...any) {
	l.Warnings = append(l.Warnings, at.problemf(format, args...))
}

func (l *loader) readConfig(root node) {
	config := root.members()
	team := config.get("team").members()
	l.readOps(team.get("ops").members())
	l.readRoles(team.get("roleRouting"))

	for _, model := range config.get("routing").members().get("tierModels").members() {
		if tier := v1alpha1.Tier(model.key); slices.Contains(tiers, tier) {
			l.setTierModel(tier, model)
		} else {
			l.warn(model, "is not read; the tiers are HIGH, MEDIUM and LOW")
		}
	}
	defaults := config.get("externalModels").members().get("defaults").members()
	for _, provider := range externalProviders {
		l.setProviderModel(provider, defaults.get(string(provider)+"Model"))
	}
}

func (l *loader) readOps(ops object) {
	if at := ops.get("defaultAgentType"); at.present() {
		l.Spec.Agent.Provider, l.Origins["agent.provider"] = providerAt(at), at.origin()
	}
	if at := ops.get("maxAgents"); at.present() {
		count := at.count()
		if count > mostWorkers {
			l.warn(at, "is taken as %d, the most that a team can have", mostWorkers)
		}
		l.Spec.MaxWorkers, l.Origins["maxWorkers"] = int32(min(count, mostWorkers)), at.origin()
	}
	if at := ops.get("shutdownTimeoutMs"); at.present() {
		timeout := time.Duration(at.count()) * time.Millisecond
		l.Spec.Timeouts.Shutdown, l.Origins["timeouts.shutdown"] = v1alpha1.Duration(timeout.String()), at.origin()
	}
}

func providerAt(at node) v1alpha1.Provider {
	names := []string{string(v1alpha1.ProviderClaude)}
	for _, provider := range externalProviders {
		names = append(names, string(provider))
	}
	name := at.text()
	if at.present() && at.value.Kind() == '"' && !slices.Contains(names, name) {
		at.faultf("unknown provider %q; did you mean %q?", text.Head(name, 100), text.Nearest(name, names))
	}
	return v1alpha1.Provider(name)
}

// nameAt returns the name of a model or an agent, or "" for one that is absent or that a Team would refuse.
func (l *loader) nameAt(at node, place func(name string) v1alpha1.RoleRoute) string {
	name := at.text()
	if name == "" {
		return ""
	}
	var err error
	if l.probe == nil {
		l.probe, err = manifest.NewTeam("default", "probe", v1alpha1.TeamSpec{})
	}
	if err == nil {
		err = l.probe.Override(v1alpha1.TeamSpec{Routing: v1alpha1.Routing{Roles: map[string]v1alpha1.RoleRoute{routing.Executor: place(name)}}})
	}
	if err == nil {
		return name
	}
	cause := err.Error()
	if problems, invalid := errors.AsType[manifest.Problems](err); invalid {
		cause = problems[0].Message
	}
	at.faultf("%s", cause)
	return ""
}

func asModel(name string) v1alpha1.RoleRoute {
	return v1alpha1.RoleRoute{Route: v1alpha1.Route{Model: name}}
}

func asAgent(name string) v1alpha1.RoleRoute { return v1alpha1.RoleRoute{Agent: name} }

func (l *loader) setTierModel(tier v1alpha1.Tier, at node) {
	models := &l.Spec.TierModels
	field := map[v1alpha1.Tier]*string{v1alpha1.TierHigh: &models.High, v1alpha1.TierMedium: &models.Medium, v1alpha1.TierLow: &models.Low}[tier]
	if model := l.nameAt(at, asModel); model != "" {
		*field, l.Origins["tierModels."+string(tier)] = model, at.origin()
	}
}

func (l *loader) setProviderModel(provider v1alpha1.Provider, at node) {
	if model := l.nameAt(at, asModel); model != "" {
		l.providerModels[provider] = setting{model, at.origin()}
	}
}

func (l *loader) readRoles(roles node) {
	entries := roles.members()
	chosen := map[string]string{}
	for _, entry := range entries {
		role, err := routing.Canonical(entry.key)
		if entry.key == "" {
			err = errors.New("a role needs a name")
		}
		if err != nil {
			entry.faultf("%v", err)
			continue
		}
		// A role's own name comes before its aliases, and an earlier alias before a later one.
		if chosen[role] = cmp.Or(entries.get(role).key, chosen[role], entry.key); chosen[role] != entry.key {
			l.warn(entry, "is not read, because %q is the same role", chosen[role])
			continue
		}
		l.readRoute(role, entry)
	}
}

// readRoute takes an entry whole or not at all, so that a model never goes to a provider that it was not meant for.
func (l *loader) readRoute(role string, entry node) {
	before := len(*entry.source.faults)
	fields := entry.members()
	provider, model, agent := providerAt(fields.get("provider")), l.nameAt(fields.get("model"), asModel), l.nameAt(fields.get("agent"), asAgent)
	for _, field := range fields {
		if role == routing.Orchestrator && field.key != "model" {
			field.faultf("the orchestrator takes only a model")
		}
	}
	if len(*entry.source.faults) > before {
		return
	}
	route := l.Spec.Roles[role]
	for _, field := range fields {
		switch known := []string{"provider", "model", "agent"}; {
		case !slices.Contains(known, field.key):
			l.warn(field, "is not read; did you mean %q?", text.Nearest(field.key, known))
		case field.text() != "":
			l.Origins["roles."+role+"."+field.key] = field.origin()
		}
	}
	route.Provider, route.Model = cmp.Or(provider, route.Provider), cmp.Or(model, route.Model)
	route.Agent = cmp.Or(agentNames[agent], agent, route.Agent)
	l.setRoute(role, route)
}

func (l *loader) setRoute(role string, route v1alpha1.RoleRoute) {
	if l.Spec.Roles == nil {
		l.Spec.Roles = map[string]v1alpha1.RoleRoute{}
	}
	l.Spec.Roles[role] = route
	if route.Provider == "" && route.Model == "" && route.Agent == "" {
		delete(l.Spec.Roles, role)
	}
}

// reconcile spells out what the merged settings mean where a Team would read the same words otherwise.
func (l *loader) reconcile() {
	agent := &l.Spec.Agent
	claudeByDefault := cmp.Or(agent.Provider, v1alpha1.ProviderClaude) == v1alpha1.ProviderClaude
	// The tiers' models are Claude's, so another provider keeps its own default.
	for _, provider := range externalProviders {
		if _, set := l.providerModels[provider]; !set && l.Spec.TierModels != (v1alpha1.TierModels{}) {
			l.providerModels[provider] = setting{value: "inherit"}
		}
	}
	if model, set := l.providerModels[agent.Provider]; set {
		agent.Model, l.Origins["agent.model"] = model.value, model.origin
	}
	for _, role := range slices.Sorted(maps.Keys(l.Spec.Roles)) {
		route, field := l.Spec.Roles[role], "roles."+role+"."
		switch {
		case claudeByDefault || route.Provider != "":
		case role == routing.Orchestrator:
			// Its model is one of Claude's, and it runs on the team's agent.
			route.Model = ""
			delete(l.Origins, field+"model")
		default:
			route.Provider, l.Origins[field+"provider"] = v1alpha1.ProviderClaude, cmp.Or(l.Origins[field+"model"], l.Origins[field+"agent"])
		}
		// Only claude has agents, and a role's own agent is the role's prompt, which crewctl brings.
		if route.Agent == role || cmp.Or(route.Provider, v1alpha1.ProviderClaude) != v1alpha1.ProviderClaude {
			route.Agent = ""
			delete(l.Origins, field+"agent")
		}
		if model, set := l.providerModels[route.Provider]; set && (route.Model == "" || slices.Contains(tiers, v1alpha1.Tier(route.Model))) {
			route.Model, l.Origins[field+"model"] = model.value, model.origin
		}
		l.setRoute(role, route)
	}
}
