// Package guard is for the adapters of programs that offer few controls, and give their failures in words.
package guard

import (
	"encoding/json"
	"io"
	"os"
	"regexp"
	"strconv"
	"strings"

	"crewctl.dev/crewctl/api/v1alpha1"
	"crewctl.dev/crewctl/internal/provider/driver"
)

// OptIn is the remedy for a call that cannot be held to its permissions.
const OptIn = "choose another provider, or accept that with permissions: full in the role's route (for a goal: run --permissions full)"

// NoSubagents is for the prompt of a program whose sub-agents cannot be switched off.
const NoSubagents = "\n\nDo all the work yourself. Starting a sub-agent ends your attempt."

// Configures reports whether a worktree has a settings file that says something under a key, or at all if the key is
// empty. A file that cannot be understood counts, since the program may understand it. An empty dir is no
// worktree.
func Configures(dir, name, key string) bool {
	if dir == "" {
		return false
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		return true
	}
	defer func() { _ = root.Close() }()
	if info, err := root.Stat(name); err != nil || !info.Mode().IsRegular() {
		return !os.IsNotExist(err)
	}
	file, err := root.Open(name)
	if err != nil {
		return true
	}
	defer func() { _ = file.Close() }()
	var settings map[string]any
	if json.NewDecoder(io.LimitReader(file, 1<<20)).Decode(&settings) != nil {
		return true
	}
	if key == "" {
		return len(settings) > 0
	}
	inner, isObject := settings[key].(map[string]any)
	return len(inner) > 0 || !isObject && settings[key] != nil
}

var (
	httpStatus = regexp.MustCompile(`(?i)(?:status|code|http)["=: ]+([45]\d\d)\b|\(([45]\d\d)\)`)
	overflow   = regexp.MustCompile(`(?i)maximum (prompt|context) length|context (length|window)|(prompt|conversation|input) (is )?too long|exceeds the maximum number of tokens`)
	usedUp     = regexp.MustCompile(`(?i)usage limit|spending limit|quota (reached|exceeded|exhausted)|\bcredits\b|out of usage`)
	signedOut  = regexp.MustCompile(`(?i)authentication (required|failed)|unauthenticated|unauthorized|not (signed in|logged in|authenticated)|api key is invalid|(invalid|incorrect) api key`)
	throttled  = regexp.MustCompile(`(?i)rate.?limit|too many requests|resource.exhausted`)
	unreached  = regexp.MustCompile(`(?i)\[unavailable\]|service unavailable|overloaded|connection (refused|reset|lost|failed)|error sending request|ECONN[A-Z]+|ENOTFOUND|no such host`)
)

// Status returns the HTTP status that an error message names, or 0.
func Status(message string) int {
	match := httpStatus.FindStringSubmatch(message)
	if match == nil {
		return 0
	}
	status, _ := strconv.Atoi(match[1] + match[2]) // They are three digits.
	return status
}

// CauseOf reads a program's own error message. It must never be given the words of a model or a tool.
func CauseOf(message string) driver.Cause {
	switch status := Status(message); {
	case overflow.MatchString(message):
		return driver.CauseContextOverflow
	case usedUp.MatchString(message) || status == 402:
		return driver.CauseUsageLimit
	case status != 0 && driver.CauseOfStatus(status) != driver.CauseTask:
		return driver.CauseOfStatus(status)
	case signedOut.MatchString(message):
		return driver.CauseLogin
	case throttled.MatchString(message):
		return driver.CauseRateLimit
	case unreached.MatchString(message):
		return driver.CauseOutage
	}
	return driver.CauseTask
}

// Failure returns the result for a program's own error message. login says how to sign in.
func Failure(provider, message, login string) driver.Result {
	cause, detail := CauseOf(message), strings.Join(strings.Fields(message), " ")
	if cause == driver.CauseLogin {
		detail = strings.TrimSuffix(detail, ".") + ". " + login
	}
	return driver.Failure(provider, cause, detail)
}

// Tokens returns a count as usage. These programs say 0 where they do not know.
func Tokens(count int64) v1alpha1.Usage {
	if count <= 0 {
		return v1alpha1.Usage{}
	}
	return v1alpha1.Usage{Tokens: &count}
}
