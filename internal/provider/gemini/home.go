package gemini

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/joho/godotenv"
	"github.com/tailscale/hujson"

	"crewctl.dev/crewctl/internal/proc"
)

// home is the user's .gemini directory, which is only read.
type home string

func homeOf(env []string) home {
	parent := cmp.Or(proc.Getenv(env, "GEMINI_CLI_HOME"), proc.Getenv(env, "HOME"), proc.Getenv(env, "USERPROFILE"))
	return home(filepath.Join(parent, ".gemini"))
}

func (h home) path(names ...string) string { return filepath.Join(string(h), filepath.Join(names...)) }

// environment keeps the repository's settings, hooks and servers off, even in a folder that the user trusts.
func (h home) environment(given []string) ([]string, error) {
	// In an untrusted folder Gemini CLI passes over this file, where many keep their key.
	saved, err := godotenv.Read(h.path(".env"))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		// The parser's error quotes the file.
		return nil, fmt.Errorf("%s cannot be read as lines of NAME=value", h.path(".env"))
	}
	env := slices.DeleteFunc(slices.Clone(given), func(variable string) bool { return strings.HasPrefix(variable, "GEMINI_CLI_IDE_") })
	for variable, value := range saved {
		if proc.Getenv(env, variable) == "" {
			env = append(env, variable+"="+value)
		}
	}
	if login := loginIn(env); login != "" && !h.choosesLogin() {
		env = append(env, "GEMINI_CLI_AUTH_OVERRIDE="+login)
	}
	// Its own sandbox starts a container, which would take our stdin for a prompt.
	return append(env, "GEMINI_CLI_TRUST_WORKSPACE=false", "GEMINI_CLI_NO_RELAUNCH=true", "GEMINI_SANDBOX=false", "NO_BROWSER=true"), nil
}

// loginIn returns the kind of login that the environment sets up. The headless mode works this out, and ACP does not.
func loginIn(env []string) string {
	switch {
	case proc.Getenv(env, "GOOGLE_GENAI_USE_GCA") == "true":
		return "oauth-personal"
	case proc.Getenv(env, "GOOGLE_GENAI_USE_VERTEXAI") == "true":
		return "vertex-ai"
	case proc.Getenv(env, "GEMINI_API_KEY") != "":
		return "gemini-api-key"
	}
	return ""
}

func (h home) choosesLogin() bool {
	var settings struct {
		Security struct{ Auth struct{ SelectedType string } }
	}
	data, _ := os.ReadFile(h.path("settings.json")) // Gemini CLI reports a file that is unreadable.
	data, err := hujson.Standardize(data)
	return err == nil && json.Unmarshal(data, &settings) == nil && settings.Security.Auth.SelectedType != ""
}
