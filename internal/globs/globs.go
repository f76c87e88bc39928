// Package globs gives one meaning to the path patterns in a task's files and a team's protect.
//
// A pattern is relative to the repository's root. `*` stays within a folder and `**` crosses folders. A wildcard
// pattern with no slash applies in every folder. A pattern that names a folder covers all that is in it.
package globs

import (
	"errors"
	"path"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
)

const special = `*?[]{}\`

// Check returns an error if the pattern is malformed or cannot match a path in a repository.
func Check(pattern string) error {
	switch clean := normal(pattern); {
	case !doublestar.ValidatePattern(clean):
		return errors.New("is not a valid glob")
	case clean == ".." || strings.HasPrefix(clean, "../"):
		return errors.New("points outside the repository")
	}
	return nil
}

// Literal returns the pattern that matches just this path.
func Literal(file string) string {
	var pattern strings.Builder
	pattern.WriteByte('/')
	for _, r := range file {
		if strings.ContainsRune(special, r) {
			pattern.WriteByte('\\')
		}
		pattern.WriteRune(r)
	}
	return pattern.String()
}

func normal(pattern string) string {
	clean := strings.TrimPrefix(path.Clean(pattern), "/")
	switch {
	case clean == "." || clean == "":
		return "**"
	case !strings.Contains(strings.TrimSuffix(pattern, "/"), "/") && strings.ContainsAny(clean, "*?"):
		return "**/" + clean
	}
	return clean
}

// Match reports whether any pattern covers the file.
func Match(patterns []string, file string) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool {
		clean := normal(pattern)
		// Paths such as app/[id]/page.tsx are written as they are, so a pattern also stands for itself.
		return clean == file || strings.HasPrefix(file, clean+"/") ||
			doublestar.MatchUnvalidated(clean, file) || doublestar.MatchUnvalidated(clean+"/**", file)
	})
}

// Set is a list of patterns, prepared for comparison.
type Set [][]string

// NewSet prepares patterns for Overlaps.
func NewSet(patterns ...string) Set {
	set := make(Set, len(patterns))
	for i, pattern := range patterns {
		segments := strings.Split(normal(pattern), "/")
		last := segments[len(segments)-1]
		mayBeFolder := strings.HasSuffix(pattern, "/") || !hasExtension(last)
		if open := slices.IndexFunc(segments, hasOpenBrace); open >= 0 {
			segments, mayBeFolder = segments[:open], true
		}
		if mayBeFolder {
			segments = append(segments, "**")
		}
		set[i] = segments
	}
	return set
}

// hasExtension reports whether all that a segment matches looks like the name of a file.
func hasExtension(segment string) bool {
	dot := strings.LastIndex(segment, ".")
	return dot > 0 && !hasOpenBrace(segment[:dot])
}

func hasOpenBrace(segment string) bool {
	return strings.Count(segment, "{") > strings.Count(segment, "}")
}

// Overlaps reports whether some path could match both sets. In doubt it says yes, but a name with an extension is
// taken for a file unless the other pattern spells it out as a folder. Otherwise *.go would overlap *.md.
func (s Set) Overlaps(other Set) bool {
	for _, a := range s {
		for _, b := range other {
			if intersect(a, b) {
				return true
			}
		}
	}
	return false
}

// intersect fills in whether a[i:] and b[j:] can match the same path, one row of i at a time.
func intersect(a, b []string) bool {
	row, below := make([]bool, len(b)+1), make([]bool, len(b)+1)
	for i := len(a); i >= 0; i-- {
		for j := len(b); j >= 0; j-- {
			moreA, moreB := i < len(a), j < len(b)
			switch {
			case moreA && a[i] == "**" || moreB && b[j] == "**":
				row[j] = moreA && below[j] || moreB && row[j+1]
			case moreA && moreB:
				coversRest := i == len(a)-1 && isLiteral(b[j]) || j == len(b)-1 && isLiteral(a[i])
				row[j] = (below[j+1] || coversRest) && segmentsIntersect(a[i], b[j])
			default:
				row[j] = !moreA && !moreB
			}
		}
		row, below = below, row
	}
	return below[0]
}

func isLiteral(segment string) bool { return !strings.ContainsAny(segment, special) }

func segmentsIntersect(a, b string) bool {
	wildA, wildB := strings.IndexAny(a, special), strings.IndexAny(b, special)
	switch {
	case a == b:
		return true
	case wildA < 0:
		return doublestar.MatchUnvalidated(b, a)
	case wildB < 0:
		return doublestar.MatchUnvalidated(a, b)
	}
	headA, headB := a[:wildA], b[:wildB]
	tailA, tailB := a[strings.LastIndexAny(a, special)+1:], b[strings.LastIndexAny(b, special)+1:]
	return (strings.HasPrefix(headA, headB) || strings.HasPrefix(headB, headA)) &&
		(strings.HasSuffix(tailA, tailB) || strings.HasSuffix(tailB, tailA))
}
