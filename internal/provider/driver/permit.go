package driver

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/syntax"

	"crewctl.dev/crewctl/api/v1alpha1"
)

// Permit is what an agent may do outside any sandbox. It answers for a program that asks before it acts.
type Permit struct {
	ReadOnly, Full bool
	Checks, Allow  []string
	dir            string
}

// Permit returns the request's permissions. A read-only role has its checks alone, whatever its route says.
func (r Request) Permit() Permit {
	if r.ReadOnly {
		return Permit{ReadOnly: true, Checks: r.Checks, dir: r.Dir}
	}
	return Permit{Full: r.Route.Permissions == v1alpha1.PermissionsFull, Checks: r.Checks, Allow: r.Route.Allow, dir: r.Dir}
}

// Runs reports whether a shell line may run: as a check or one of its steps, or else because each of its commands
// is read-only or in Allow.
func (p Permit) Runs(line string) bool {
	lines := Lines(p.Checks, p.Allow)
	if p.Full || slices.Contains(lines, strings.TrimSpace(line)) {
		return true
	}
	list := statements(line, syntax.AndStmt, syntax.OrStmt, syntax.Pipe, syntax.PipeAll)
	for _, stmt := range list {
		call, ok := stmt.Cmd.(*syntax.CallExpr)
		if !ok || slices.ContainsFunc(stmt.Redirs, needsApproval) {
			return false
		}
		if !slices.Contains(lines, line[call.Pos().Offset():call.End().Offset()]) && !p.runsCall(call) {
			return false
		}
	}
	return len(list) > 0
}

func (p Permit) runsCall(call *syntax.CallExpr) bool {
	words := wordsOf(call)
	if len(words) == 0 {
		return false
	}
	return isEveryday(words[0]) || readsGit(words) || len(words) == 2 && words[0] == "cd" && words[1] != "-" && p.Holds(words[1]) ||
		slices.ContainsFunc(p.Allow, func(entry string) bool {
			prefix := Words(entry)
			return len(prefix) > 0 && len(prefix) <= len(words) && slices.Equal(prefix, words[:len(prefix)])
		})
}

func readsGit(words []string) bool {
	reading := []string{"blame", "diff", "log", "ls-files", "ls-tree", "merge-base", "rev-list", "rev-parse", "show", "status"}
	if len(words) > 2 && words[1] == "--no-pager" {
		words = slices.Delete(slices.Clone(words), 1, 2)
	}
	return len(words) > 1 && words[0] == "git" && slices.Contains(reading, words[1]) &&
		!slices.ContainsFunc(words, func(word string) bool {
			// Git takes the start of an option for all of it, and a glob can spell any option that a file is named after.
			return strings.HasPrefix(word, "--ou") || strings.HasPrefix(word, "--ext") ||
				strings.IndexAny(word, "*?[") == 0 || strings.HasPrefix(word, "-") && strings.ContainsAny(word, "*?[")
		})
}

// Edits reports whether a file may be written.
func (p Permit) Edits(path string) bool {
	return p.Full || !p.ReadOnly && p.Holds(path)
}

// Holds reports whether a path, which need not exist, is in the worktree and is not git's own. A link is followed.
func (p Permit) Holds(path string) bool {
	if filepath.IsAbs(path) {
		resolved, err := filepath.EvalSymlinks(p.dir)
		if err != nil {
			return false
		}
		if inside, err := filepath.Rel(p.dir, path); err == nil && filepath.IsLocal(inside) {
			path = inside
		} else if path, err = filepath.Rel(resolved, path); err != nil {
			return false
		}
	}
	root, err := os.OpenRoot(p.dir)
	if err != nil {
		return false
	}
	defer func() { _ = root.Close() }()
	_, err = root.Stat(path)
	return filepath.IsLocal(path) && !strings.HasPrefix(path, "~") && (err == nil || os.IsNotExist(err)) &&
		!slices.Contains(strings.Split(strings.ToLower(filepath.ToSlash(path)), "/"), ".git")
}

// Refuse notes what would let a refused line run. No entry in allow would help a read-only role.
func (p Permit) Refuse(line string, denied *Denials) {
	if p.ReadOnly {
		return
	}
	for _, entry := range AllowEntries(line) {
		if !p.Runs(entry) {
			denied.add(entry)
		}
	}
}

// Words returns the words of a line that is one plain command, with no expansion but that of globs. Otherwise it
// returns nil.
func Words(line string) []string {
	if list := statements(line); len(list) == 1 && len(list[0].Redirs) == 0 {
		if call, ok := list[0].Cmd.(*syntax.CallExpr); ok {
			return wordsOf(call)
		}
	}
	return nil
}

func wordsOf(call *syntax.CallExpr) []string {
	plain := true
	syntax.Walk(call, func(node syntax.Node) bool {
		switch node.(type) {
		case nil, *syntax.CallExpr, *syntax.Word, *syntax.Lit, *syntax.SglQuoted, *syntax.DblQuoted:
		default:
			plain = false
		}
		return plain
	})
	if !plain || slices.ContainsFunc(call.Args, hasBraces) {
		return nil
	}
	words, _ := expand.Fields(&expand.Config{}, call.Args...) // Only what was ruled out above can fail.
	return words
}

func hasBraces(word *syntax.Word) bool {
	split := *word
	syntax.SplitBraces(&split)
	return slices.ContainsFunc(split.Parts, func(part syntax.WordPart) bool {
		_, is := part.(*syntax.BraceExp)
		return is
	})
}
