package main

import (
	"bytes"
	"errors"
	"fmt"
	"go/ast"
	"regexp"
	"slices"
)

var baseCommit = regexp.MustCompile("`git diff ([0-9a-f]+) HEAD`")

func verify(prompt string) (answer, error) {
	base := baseCommit.FindStringSubmatch(prompt)
	if base == nil {
		return answer{}, errors.New("the prompt names no base commit")
	}
	sources, err := loadAll()
	if err != nil {
		return answer{}, err
	}
	result := answer{Verdict: "approve"}
	for _, s := range sources {
		faults, err := s.faults(base[1])
		if err != nil {
			return answer{}, err
		}
		for _, fault := range faults {
			result.Verdict, result.Findings = "revise", append(result.Findings, finding{"major", fault, s.path})
		}
	}
	result.Summary = fmt.Sprintf("Checked %d files against the criteria, and found %d faults.", len(sources), len(result.Findings))
	return result, nil
}

// faults lists the criteria that a file does not meet.
func (s *source) faults(base string) (faults []string, err error) {
	formatted, err := s.formatted()
	if err != nil {
		return nil, err
	}
	original, err := git("show", base+":"+s.path)
	if err != nil {
		return nil, err
	}
	before, err := parse(s.path, original)
	if err != nil {
		return nil, err
	}
	if s.importsIoutil() {
		faults = append(faults, "It still imports io/ioutil.")
	}
	if !bytes.Equal(formatted, s.text) {
		faults = append(faults, "It is not formatted.")
	}
	if had, has := before.functions(), s.functions(); !slices.Equal(had, has) {
		faults = append(faults, fmt.Sprintf("It declared %v, and now declares %v.", had, has))
	}
	return faults, nil
}

func (s *source) functions() (names []string) {
	for _, declaration := range s.syntax.Decls {
		if function, ok := declaration.(*ast.FuncDecl); ok {
			names = append(names, function.Name.Name)
		}
	}
	return names
}
