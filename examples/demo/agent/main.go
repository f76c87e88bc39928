// Command agent replaces io/ioutil in a Go module, in each role of a crewctl team. It shows the whole contract of the
// command provider: the prompt comes on stdin, the role in CREWCTL_ROLE, and the answer goes to the file CREWCTL_RESULT.
package main

import (
	"encoding/json"
	"fmt"
	"io"
	"os"
)

type answer struct {
	Summary    string    `json:"summary"`
	Tasks      []task    `json:"tasks,omitempty"`
	Acceptance []string  `json:"acceptance,omitempty"`
	Verdict    string    `json:"verdict,omitempty"`
	Findings   []finding `json:"findings,omitempty"`
}

type task struct {
	Name        string   `json:"name"`
	Description string   `json:"description"`
	Files       []string `json:"files"`
}

type finding struct {
	Severity string `json:"severity"`
	Message  string `json:"message"`
	File     string `json:"file"`
}

func main() {
	if err := run(os.Getenv("CREWCTL_ROLE"), os.Getenv("CREWCTL_RESULT")); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func run(role, resultFile string) error {
	play, known := map[string]func(prompt string) (answer, error){
		"explore": explore, "planner": plan, "analyst": analyse, "executor": execute, "debugger": debug, "verifier": verify,
	}[role]
	if !known {
		return fmt.Errorf("this agent cannot play the role %q", role)
	}
	prompt, err := io.ReadAll(os.Stdin)
	if err != nil {
		return err
	}
	result, err := play(string(prompt))
	if err != nil {
		return err
	}
	fmt.Println(result.Summary)
	data, err := json.Marshal(result)
	if err != nil {
		return err
	}
	return os.WriteFile(resultFile, data, 0o600)
}
