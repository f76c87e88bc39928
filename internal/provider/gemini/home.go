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

// environment decides on trust itself, whatever the user has said of the folder.
func (h home) environment(given []string, trusted bool) ([]string, error) {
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
	if login := loginIn(env); login != "" && h.settings().Security.Auth.SelectedType == "" {
		env = append(env, "GEMINI_CLI_AUTH_OVERRIDE="+login)
	}
	// Its own sandbox starts a container, which would take our stdin for a prompt.
	return append(env, fmt.Sprint("GEMINI_CLI_TRUST_WORKSPACE=", trusted), "GEMINI_CLI_NO_RELAUNCH=true", "GEMINI_SANDBOX=false", "NO_BROWSER=true"), nil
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

type settings struct {
	Security   struct{ Auth struct{ SelectedType string } }
	MCPServers map[string]json.RawMessage
}

// settings are empty if the user's file is unreadable, which Gemini CLI reports.
func (h home) settings() (s settings) {
	data, _ := os.ReadFile(h.path("settings.json"))
	if data, err := hujson.Standardize(data); err == nil {
		_ = json.Unmarshal(data, &s)
	}
	return s
}
