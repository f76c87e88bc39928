package driver

import (
	"cmp"
	"net/url"
	"slices"
	"strings"
	"time"

	"crewctl.dev/crewctl/internal/proc"
)

const (
	// ToolsServer is the name under which an agent gets the team's tools.
	ToolsServer = "crewctl"
	// ToolsTokenEnv is the variable that holds their token.
	ToolsTokenEnv = "CREWCTL_TOOLS_TOKEN"
	// ToolsCommand reaches them from the shell of an agent that has no MCP.
	ToolsCommand = "crewctl api"
	// ToolsTimeout bounds one call. It is above the four minutes for which a question waits for the lead.
	ToolsTimeout = 5 * time.Minute
)

// Tools is an MCP server on loopback that speaks streamable HTTP, and takes Token as a bearer token.
type Tools struct{ URL, Token string }

// ToolsName returns ToolsServer, or a longer name if the user has a server of that one, for a program that would
// confuse the two.
func ToolsName(userServers []string) string {
	name := ToolsServer
	for slices.Contains(userServers, name) {
		name += "-team"
	}
	return name
}

// Environment returns env with the token, and with the server exempt from any proxy. Nil Tools add nothing.
func (t *Tools) Environment(env []string) []string {
	if t == nil {
		return env
	}
	env = append(slices.Clone(env), ToolsTokenEnv+"="+t.Token)
	address, err := url.Parse(t.URL)
	if err != nil {
		return env // No program will reach it.
	}
	// Programs differ in which spelling they prefer.
	upper, lower := proc.Getenv(env, "NO_PROXY"), proc.Getenv(env, "no_proxy")
	exempt := func(hosts string) string {
		if hosts == "*" { // Within a list, not every program understands it.
			return hosts
		}
		return strings.TrimPrefix(hosts+","+address.Hostname(), ",")
	}
	return append(env, "NO_PROXY="+exempt(cmp.Or(upper, lower)), "no_proxy="+exempt(cmp.Or(lower, upper)))
}

// Allow returns the entries of allow for an agent that reaches the tools from its shell.
func (t *Tools) Allow(allow []string) []string {
	if t == nil {
		return allow
	}
	return append(slices.Clone(allow), ToolsCommand)
}
