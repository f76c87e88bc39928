package main

import (
	"errors"
	"fmt"
	"go/ast"
	"regexp"
	"strings"

	"golang.org/x/tools/go/ast/astutil"
)

// successor is what the deprecation notice of a name in io/ioutil recommends.
func successor(name string) (pkg, newName string) {
	switch name {
	case "ReadAll", "Discard", "NopCloser":
		return "io", name
	case "TempDir":
		return "os", "MkdirTemp"
	case "TempFile":
		return "os", "CreateTemp"
	}
	return "os", name
}

func execute(prompt string) (answer, error) {
	line := regexp.MustCompile("(?m)^" + filesHeading + "(.+)$").FindStringSubmatch(prompt)
	if line == nil {
		return answer{}, errors.New("the task names no file to rewrite")
	}
	uses := 0
	for path := range strings.SplitSeq(line[1], ", ") {
		s, err := load(path)
		if err != nil {
			return answer{}, err
		}
		uses += s.replaceIoutil()
		if err := s.save(); err != nil {
			return answer{}, err
		}
	}
	return answer{Summary: fmt.Sprintf("Replaced %d uses of io/ioutil in %s.", uses, line[1])}, nil
}

// replaceIoutil goes by names alone: it does not know the types of what it renames.
func (s *source) replaceIoutil() (uses int) {
	var needed []string
	for node := range ast.Preorder(s.syntax) {
		if selector, ok := node.(*ast.SelectorExpr); ok {
			if pkg, ok := selector.X.(*ast.Ident); ok && pkg.Name == "ioutil" {
				pkg.Name, selector.Sel.Name = successor(selector.Sel.Name)
				needed = append(needed, pkg.Name)
			}
		}
	}
	for _, pkg := range needed {
		astutil.AddImport(s.fset, s.syntax, pkg)
	}
	astutil.DeleteImport(s.fset, s.syntax, "io/ioutil")
	return len(needed)
}
