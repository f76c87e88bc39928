// Package attach tests crewctl attach in a real tmux.
package attach
