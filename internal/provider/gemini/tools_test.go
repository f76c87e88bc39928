package gemini

import (
	"os"
	"path/filepath"
	"testing"

	"crewctl.dev/crewctl/internal/provider/driver"
)

func TestOnlyAWorktreeWithNothingToLoadIsTrusted(t *testing.T) {
	for file, want := range map[string]bool{
		"repo/tree/GEMINI.md": true, "repo/tree/.env.example": true, "repo/tree/.gemini/styleguide.md": true,
		".env": true, ".gemini/.env": true, "repo/.gemini/settings.json": true,
		"repo/tree/.env": false, "repo/.env": false, "repo/.gemini/.env": false, "repo/tree/.gemini/settings.json": false,
		"repo/tree/.gemini/policies/all.toml": false, "repo/tree/.agents/skills/one/SKILL.md": false,
	} {
		home := t.TempDir()
		dir, path := filepath.Join(home, "repo/tree"), filepath.Join(home, file)
		for _, err := range []error{os.MkdirAll(dir, 0o700), os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, nil, 0o600)} {
			if err != nil {
				t.Fatal(err)
			}
		}
		if got := obstacle(driver.Request{Dir: dir, Env: []string{"HOME=" + home}}); (got == "") != want {
			t.Errorf("with %s, the obstacle is %q", file, got)
		}
	}
}
