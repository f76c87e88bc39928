package text_test

import (
	"regexp"
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"

	"pgregory.net/rapid"

	"crewctl.dev/crewctl/internal/text"
)

func TestAnyTextIsCutToSize(t *testing.T) {
	slug := regexp.MustCompile(`^([a-z0-9]+(-[a-z0-9]+)*)?$`)
	rapid.Check(t, func(t *rapid.T) {
		s, limit := rapid.String().Draw(t, "text"), rapid.IntRange(3, 40).Draw(t, "limit")
		for _, cut := range []string{text.Head(s, limit), text.Tail(s, limit), text.Line(s, limit), text.Slug(s, limit)} {
			if len(cut) > limit || !utf8.ValidString(cut) {
				t.Fatalf("%q is too long, or not UTF-8", cut)
			}
		}
		if line := text.Line(s, limit); strings.ContainsFunc(line, unicode.IsControl) || !slug.MatchString(text.Slug(s, limit)) {
			t.Fatalf("Line = %q, Slug = %q", line, text.Slug(s, limit))
		}
	})
}

func TestWording(t *testing.T) {
	for _, c := range [][2]string{
		{text.Slug("Crème brûlée: v2!", 63), "creme-brulee-v2"},
		{text.Printable("a\x1b[2J\r\n\tb\u202e"), "a\ufffd[2J\n\tb\ufffd"},
		{text.FirstLine("\n\n first  line\nsecond", 80), "first line"},
		{text.List([]string{"a", "b", "c"}, 2), "a, b and 1 more"},
		{text.Nearest("Exector", []string{"explore", "executor"}), "executor"},
	} {
		if c[0] != c[1] {
			t.Errorf("got %q, want %q", c[0], c[1])
		}
	}
	if text.Hash("ab", "c") == text.Hash("a", "bc") {
		t.Error("Hash ignores where its parts end")
	}
}
