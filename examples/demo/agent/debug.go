package main

import (
	"errors"
	"fmt"
	"go/ast"
	"go/token"
	"go/types"
	"maps"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/tools/go/ast/astutil"
)

// missingMethod is the compiler's error for a method of fs.FileInfo that is called on a directory entry.
var missingMethod = regexp.MustCompile(`(\S+\.go):(\d+):(\d+): \w+\.\w+ undefined \(type \S+\.DirEntry has no field or method`)

// place is a line and a column, counted from 1.
type place struct{ line, column int }

// debug repairs the errors in the output of the failed checks, which is in its prompt.
func debug(prompt string) (answer, error) {
	faults := map[string]map[place]bool{}
	for _, match := range missingMethod.FindAllStringSubmatch(prompt, -1) {
		file := path.Clean(match[1])
		line, _ := strconv.Atoi(match[2])
		column, _ := strconv.Atoi(match[3])
		if faults[file] == nil {
			faults[file] = map[place]bool{}
		}
		faults[file][place{line, column}] = true
	}
	if len(faults) == 0 {
		return answer{}, errors.New("the checks' output has no error that this agent can repair")
	}
	files := slices.Sorted(maps.Keys(faults))
	for _, file := range files {
		s, err := load(file)
		if err != nil {
			return answer{}, err
		}
		if s, err = s.askForInfo(faults[file]); err != nil {
			return answer{}, err
		}
		if err := s.save(); err != nil {
			return answer{}, err
		}
	}
	return answer{Summary: "The entries of os.ReadDir are not FileInfos, so " + strings.Join(files, ", ") + " now calls their Info."}, nil
}

// edit replaces a range of a file's bytes.
type edit struct {
	from, to int
	text     string
}

// askForInfo turns each faulty entry.Size() into info.Size(), after a call of entry.Info() whose error is handled as
// the function handles its first.
func (s *source) askForInfo(faults map[place]bool) (*source, error) {
	var edits []edit
	declared := map[*ast.BlockStmt]bool{}
	for node := range ast.Preorder(s.syntax) {
		selector, ok := node.(*ast.SelectorExpr)
		if !ok {
			continue
		}
		at := s.fset.Position(selector.Sel.Pos())
		if !faults[place{at.Line, at.Column}] {
			continue
		}
		block, statement, handler := s.around(selector.Pos())
		if handler == nil {
			return nil, fmt.Errorf("%s: the function has no error handling to follow", at)
		}
		if start := s.offset(statement.Pos()); !declared[block] {
			declared[block] = true
			edits = append(edits, edit{start, start, fmt.Sprintf("info, err := %s.Info()\n%s\n",
				types.ExprString(selector.X), s.text[s.offset(handler.Pos()):s.offset(handler.End())])})
		}
		edits = append(edits, edit{s.offset(selector.X.Pos()), s.offset(selector.X.End()), "info"})
	}
	text := string(s.text)
	for _, e := range slices.Backward(edits) {
		text = text[:e.from] + e.text + text[e.to:]
	}
	return parse(s.path, []byte(text))
}

// around returns the innermost block at a position, its statement there, and the function's first "if err != nil".
func (s *source) around(pos token.Pos) (block *ast.BlockStmt, statement ast.Node, handler *ast.IfStmt) {
	outward, _ := astutil.PathEnclosingInterval(s.syntax, pos, pos)
	for i, node := range outward {
		switch node := node.(type) {
		case *ast.BlockStmt:
			if block == nil {
				block, statement = node, outward[i-1]
			}
		case *ast.FuncDecl, *ast.FuncLit:
			for inner := range ast.Preorder(node) {
				if check, ok := inner.(*ast.IfStmt); ok && check.Init == nil && types.ExprString(check.Cond) == "err != nil" {
					return block, statement, check
				}
			}
			return nil, nil, nil
		}
	}
	return nil, nil, nil
}
