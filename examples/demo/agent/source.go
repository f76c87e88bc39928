package main

import (
	"bytes"
	"fmt"
	"go/ast"
	"go/format"
	"go/parser"
	"go/token"
	"os"
	"os/exec"
	"slices"
	"strings"
)

// source is a parsed Go file.
type source struct {
	path   string
	text   []byte
	fset   *token.FileSet
	syntax *ast.File
}

func parse(path string, text []byte) (*source, error) {
	fset := token.NewFileSet()
	syntax, err := parser.ParseFile(fset, path, text, parser.ParseComments)
	return &source{path, text, fset, syntax}, err
}

func load(path string) (*source, error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	return parse(path, text)
}

// loadAll parses every Go file that git tracks.
func loadAll() (sources []*source, err error) {
	listed, err := git("ls-files", "-z", "*.go")
	if err != nil {
		return nil, err
	}
	for path := range strings.FieldsFuncSeq(string(listed), func(r rune) bool { return r == 0 }) {
		s, err := load(path)
		if err != nil {
			return nil, err
		}
		sources = append(sources, s)
	}
	return sources, nil
}

func (s *source) importsIoutil() bool {
	return slices.ContainsFunc(s.syntax.Imports, func(spec *ast.ImportSpec) bool { return spec.Path.Value == `"io/ioutil"` })
}

func (s *source) offset(pos token.Pos) int { return s.fset.Position(pos).Offset }

func (s *source) formatted() ([]byte, error) {
	var out bytes.Buffer
	err := format.Node(&out, s.fset, s.syntax)
	return out.Bytes(), err
}

func (s *source) save() error {
	text, err := s.formatted()
	if err != nil {
		return err
	}
	return os.WriteFile(s.path, text, 0o644)
}

func git(args ...string) ([]byte, error) {
	command := exec.Command("git", args...)
	command.Stderr = os.Stderr
	out, err := command.Output()
	if err != nil {
		return nil, fmt.Errorf("git %s: %w", args[0], err)
	}
	return out, nil
}
