// Package agents runs whole teams on the real claude CLI, against a scripted model. Its tests need the build tag agents.
package agents
