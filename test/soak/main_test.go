// Package soak runs crewctl's real processes under random faults, and measures how fast it recovers from one.
package soak

import (
	"os"
	"testing"

	"crewctl.dev/crewctl/test/harness"
)

func TestMain(m *testing.M) { os.Exit(harness.Main(m, nil)) }
