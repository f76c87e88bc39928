package omc

import (
	"bytes"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/tailscale/hujson"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"crewctl.dev/crewctl/internal/manifest"
	"crewctl.dev/crewctl/internal/text"
)

// source is one file or variable.
type source struct {
	name   string
	isFile bool
	data   []byte
	// faults gets its mistakes: errors for a file, and warnings for a variable.
	faults *manifest.Problems
}

// node is a JSON value and its place. An absent or null one has no value, and reading it finds nothing.
type node struct {
	source    *source
	key, path string
	offset    int
	value     hujson.ValueTrimmed
}

// parse reads JSON with comments and trailing commas.
func (s *source) parse(data []byte) node {
	root := node{source: s}
	data, _, err := transform.Bytes(unicode.BOMOverride(unicode.UTF8.NewDecoder()), data)
	// The parser ends a comment only at a line feed, and refuses comments alone, which are no settings.
	s.data = []byte(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(string(data)) + "\n")
	if empty, err := hujson.Parse(append(slices.Clip(s.data), "null"...)); err == nil && empty.StartOffset == len(s.data) {
		return root
	}
	var parsed hujson.Value
	if err == nil {
		parsed, err = hujson.Parse(s.data)
	}
	if err == nil {
		return root.child("", parsed.StartOffset, parsed.Value)
	}
	problem := manifest.Problem{File: s.name}
	var line, column int
	cause := err.Error()
	if _, err := fmt.Sscanf(cause, "hujson: line %d, column %d:", &line, &column); err == nil {
		cause = fmt.Sprintf("column %d: %s", column, strings.SplitN(cause, ": ", 3)[2])
	}
	if s.isFile {
		problem.Line = min(line, bytes.Count(bytes.TrimSpace(s.data), []byte("\n"))+1)
	}
	problem.Message = "not valid JSON: " + text.Line(cause, 200)
	*s.faults = append(*s.faults, problem)
	return root
}

func (s *source) literal(value string) node { return node{source: s, value: hujson.String(value)} }

func (n node) child(key string, offset int, value hujson.ValueTrimmed) node {
	if value.Kind() == 'n' {
		value = nil
	}
	return node{source: n.source, key: key, path: strings.TrimPrefix(n.path+"."+key, "."), offset: offset, value: value}
}

func (n node) present() bool { return n.value != nil }

func (n node) origin() Origin {
	if !n.source.isFile {
		return Origin{Source: n.source.name}
	}
	return Origin{Source: n.source.name, Line: 1 + bytes.Count(n.source.data[:n.offset], []byte("\n"))}
}

func (n node) problemf(format string, args ...any) manifest.Problem {
	return manifest.Problem{File: n.source.name, Line: n.origin().Line, Field: n.path, Message: fmt.Sprintf(format, args...)}
}

func (n node) faultf(format string, args ...any) {
	*n.source.faults = append(*n.source.faults, n.problemf(format, args...))
}

// object is the members of a JSON object, in order.
type object []node

// maxMembers bounds the work on an object that is read, none of which needs nearly as many.
const maxMembers = 200

// members returns those that have a value. Of a repeated key the last counts, as in JavaScript.
func (n node) members() (members object) {
	parsed, isObject := n.value.(*hujson.Object)
	switch {
	case !n.present():
		return nil
	case !isObject:
		n.faultf("must be an object, in { }")
		return nil
	case len(parsed.Members) > maxMembers:
		n.faultf("has more than %d keys", maxMembers)
		return nil
	}
	for _, member := range parsed.Members {
		key := member.Name.Value.(hujson.Literal).String()
		members = slices.DeleteFunc(members, func(earlier node) bool { return earlier.key == key })
		members = append(members, n.child(key, member.Name.StartOffset, member.Value.Value))
	}
	return slices.DeleteFunc(members, func(member node) bool { return !member.present() })
}

func (o object) get(key string) node {
	if i := slices.IndexFunc(o, func(member node) bool { return member.key == key }); i >= 0 {
		return o[i]
	}
	return node{}
}

// text returns a string without the space around it, or "".
func (n node) text() string {
	if !n.present() {
		return ""
	}
	if n.value.Kind() != '"' {
		n.faultf("must be text, in quotes")
		return ""
	}
	return strings.TrimSpace(n.value.(hujson.Literal).String())
}

// count returns a whole number from 1, or 0.
func (n node) count() int64 {
	if !n.present() {
		return 0
	}
	if n.value.Kind() == '0' {
		if number := n.value.(hujson.Literal).Float(); number >= 1 && number <= math.MaxInt32 && number == math.Trunc(number) {
			return int64(number)
		}
	}
	n.faultf("must be a whole number from 1 to %d, without quotes", math.MaxInt32)
	return 0
}
