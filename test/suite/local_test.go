//go:build !cluster

package suite

import (
	"os"
	"testing"

	"crewctl.dev/crewctl/test/harness"
)

func TestMain(m *testing.M) { os.Exit(harness.Main(m, nil)) }

func newWorld(t *testing.T, files map[string]string) *harness.World {
	t.Parallel()
	return harness.New(t, files)
}
