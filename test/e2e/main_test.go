package e2e

import (
	"os"
	"testing"

	"crewctl.dev/crewctl/test/harness"
)

func TestMain(m *testing.M) { os.Exit(harness.Main(m, nil)) }
