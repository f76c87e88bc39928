package driver

import (
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

const maxDenied = 20

// Denials are refused commands, as entries for a route's allow. It holds a bounded number, each once.
type Denials []string

// Note adds what would let a refused shell line run, but for the entries that are allowed already.
func (d *Denials) Note(line string, allowed []string) {
	for _, entry := range AllowEntries(line) {
		if !slices.Contains(allowed, entry) {
			d.add(entry)
		}
	}
}

func (d *Denials) add(entry string) {
	if entry != "" && len(*d) < maxDenied && !slices.Contains(*d, entry) {
		*d = append(*d, entry)
	}
}

// Lines returns the shell lines that may run exactly as they are spelled: those given, and their steps.
func Lines(given ...[]string) []string {
	var lines []string
	for _, line := range slices.Concat(given...) {
		lines = append(append(lines, strings.TrimSpace(line)), Steps(line)...)
	}
	slices.Sort(lines)
	return slices.Compact(lines)
}

// ExplainCommands lists the checks and allow for the model, so that it does not spend turns on finding them.
func ExplainCommands(checks, allow []string) (text string) {
	if len(checks) > 0 {
		text += "\n\nYou may run these checks, spelled exactly so:\n\n" + strings.Join(checks, "\n")
	}
	if len(allow) > 0 {
		text += "\n\nYou may run these, with any arguments:\n\n" + strings.Join(allow, "\n")
	}
	return text
}

// Steps splits a shell line at &&, ||, ; and line ends. A line that does not parse is one step.
func Steps(line string) []string {
	var steps []string
	for _, stmt := range statements(line, syntax.AndStmt, syntax.OrStmt) {
		steps = append(steps, strings.TrimSpace(line[stmt.Pos().Offset():stmt.Cmd.End().Offset()]))
		if len(stmt.Redirs) > 0 {
			return []string{strings.TrimSpace(line)} // A here-document's text lies outside its statement.
		}
	}
	if len(steps) == 0 {
		return []string{strings.TrimSpace(line)}
	}
	return steps
}

// AllowEntries returns the entries of a route's allow that would let a refused shell line run: its commands
// without the everyday read-only ones, or else the line itself.
func AllowEntries(line string) []string {
	whole := []string{strings.TrimSpace(line)}
	var entries []string
	for _, stmt := range statements(line, syntax.AndStmt, syntax.OrStmt, syntax.Pipe, syntax.PipeAll) {
		call, ok := stmt.Cmd.(*syntax.CallExpr)
		if !ok || len(call.Args) == 0 || slices.ContainsFunc(stmt.Redirs, needsApproval) {
			return whole
		}
		if name := call.Args[0].Lit(); name != "cd" && !isEveryday(name) {
			entries = append(entries, line[call.Pos().Offset():call.End().Offset()])
		}
	}
	if len(entries) == 0 {
		return whole
	}
	return entries
}

// isEveryday reports whether a program changes nothing, whatever its arguments.
func isEveryday(name string) bool {
	return slices.Contains([]string{"cat", "echo", "grep", "head", "ls", "pwd", "tail", "true", "wc"}, name)
}

// needsApproval is false for the likes of 2>&1 and 2>/dev/null.
func needsApproval(redirect *syntax.Redirect) bool {
	target := redirect.Word.Lit()
	joins := redirect.Op == syntax.DplOut && (target == "1" || target == "2")
	return !joins && (redirect.Op != syntax.RdrOut || target != "/dev/null")
}

// statements splits a line at the given operators. It returns nil if the line cannot be split.
func statements(line string, operators ...syntax.BinCmdOperator) []*syntax.Stmt {
	file, err := syntax.NewParser().Parse(strings.NewReader(line), "")
	if err != nil {
		return nil
	}
	list := file.Stmts
	for i := 0; i < len(list); {
		if list[i].Cmd == nil {
			return nil
		}
		if pair, ok := list[i].Cmd.(*syntax.BinaryCmd); ok && slices.Contains(operators, pair.Op) {
			list = slices.Replace(list, i, i+1, pair.X, pair.Y)
		} else {
			i++
		}
	}
	return list
}
