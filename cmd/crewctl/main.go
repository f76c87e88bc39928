// Command crewctl runs teams of coding agents.
package main

import (
	"os"

	"crewctl.dev/crewctl/internal/cli"
)

func main() { os.Exit(cli.Main()) }
