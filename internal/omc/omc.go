// Package omc reads oh-my-claudecode's settings files and variables into a Team's spec.
package omc

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"

	"crewctl.dev/crewctl/api/v1alpha1"
	"crewctl.dev/crewctl/internal/manifest"
)

// RolesVariable holds routes by role, as JSON. It overrides both files.
const RolesVariable = "OMC_TEAM_ROLE_OVERRIDES"

// maxBytes is the size of the largest settings file. It also bounds nesting, which the parser does not.
const maxBytes = 128 << 10

// Settings is what oh-my-claudecode's settings say about a team.
type Settings struct {
	// Spec has routing, maxWorkers and timeouts.shutdown, as far as they were set. Role names are canonical.
	Spec v1alpha1.TeamSpec
	// Origins maps each field of Spec, such as "roles.critic.model", to where it was set.
	Origins map[string]Origin
	// Warnings are about what was left out or changed.
	Warnings manifest.Problems
}

// Origin is a line of a file, or a variable.
type Origin struct {
	Source string
	// Line counts from 1. It is 0 for a variable.
	Line int
}

func (o Origin) String() string {
	if o.Line == 0 {
		return o.Source
	}
	return fmt.Sprintf("%s:%d", o.Source, o.Line)
}

// Load reads the settings that apply in dir, a folder of the repository at root. Its error is manifest.Problems.
func Load(dir, root string, getenv func(string) string) (Settings, error) {
	l := &loader{Settings: Settings{Origins: map[string]Origin{}}, providerModels: map[v1alpha1.Provider]setting{}}
	for _, tier := range tiers {
		l.readVariable("OMC_MODEL_"+string(tier), getenv, func(model node) { l.setTierModel(tier, model) })
	}
	for _, path := range []string{userFile(getenv), projectFile(dir, root)} {
		l.readFile(path)
	}
	for _, provider := range externalProviders {
		upper := strings.ToUpper(string(provider))
		for _, name := range []string{"OMC_" + upper + "_DEFAULT_MODEL", "OMC_EXTERNAL_MODELS_DEFAULT_" + upper + "_MODEL"} {
			l.readVariable(name, getenv, func(model node) { l.setProviderModel(provider, model) })
		}
	}
	variable := &source{name: RolesVariable, faults: &l.Warnings}
	l.readRoles(variable.parse([]byte(getenv(RolesVariable))))
	if len(l.faults) > 0 {
		return Settings{}, l.faults
	}
	l.reconcile()
	return l.Settings, nil
}

func userFile(getenv func(string) string) string {
	folder, home, inHome := getenv("XDG_CONFIG_HOME"), getenv("HOME"), ".config"
	if runtime.GOOS == "windows" {
		folder, home, inHome = getenv("APPDATA"), getenv("USERPROFILE"), `AppData\Roaming`
	}
	if folder == "" && home == "" {
		return ""
	}
	return filepath.Join(cmp.Or(folder, filepath.Join(home, inHome)), "claude-omc", "config.jsonc")
}

// projectFile returns the nearest .claude/omc.jsonc from dir up to root.
func projectFile(dir, root string) string {
	// git reports root without links.
	if real, err := filepath.EvalSymlinks(dir); err == nil {
		dir = real
	}
	for {
		path := filepath.Join(dir, ".claude", "omc.jsonc")
		below, err := filepath.Rel(root, dir)
		if _, missing := os.Stat(path); missing == nil || err != nil || below == "." || !filepath.IsLocal(below) {
			return path
		}
		dir = filepath.Dir(dir)
	}
}

func (l *loader) readFile(path string) {
	data, err := readLimited(path)
	if path == "" || errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) {
		return
	}
	if err != nil {
		if failure, hasPath := errors.AsType[*fs.PathError](err); hasPath {
			err = failure.Err
		}
		l.faults = append(l.faults, manifest.Problem{File: path, Message: "cannot be read: " + err.Error()})
		return
	}
	file := &source{name: path, isFile: true, faults: &l.faults}
	l.readConfig(file.parse(data))
}

func readLimited(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }()
	data, err := io.ReadAll(io.LimitReader(file, maxBytes+1))
	if len(data) > maxBytes {
		return nil, errors.New("it is larger than 128 KiB")
	}
	return data, err
}

// readVariable hands use the value of a variable that holds plain text, if it is set.
func (l *loader) readVariable(name string, getenv func(string) string, use func(node)) {
	if value := getenv(name); value != "" {
		use((&source{name: name, faults: &l.Warnings}).literal(value))
	}
}
