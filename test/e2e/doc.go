// Package e2e tests crewctl as its users meet it: the built binary, in a real repository.
package e2e
