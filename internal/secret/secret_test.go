package secret

import (
	"io"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func TestMask(t *testing.T) {
	set := FromEnviron([]string{
		"API_KEY=0123456789abcdef", "db_password=pass\"word<0123456789", "SHORT_TOKEN=fifteen-letters",
		"KEYBOARD=a-long-harmless-value", "PIN=4711", "EMPTY=", "OVERLAP_SECRET=cdefghijklmnopqr",
		"PEM_KEY=-----BEGIN KEY BLOCK-----\nAAAABBBBCCCCDDDDEEEE\nFF\n",
	}, "PIN", "EMPTY")
	for text, want := range map[string]string{
		"a 0123456789abcdef b":                                "a [secret API_KEY] b",
		`pass\"word<0123456789`:                               "[secret db_password]",
		`pass\"word\u003c0123456789`:                          "[secret db_password]",
		"fifteen-letters a-long-harmless-value":               "fifteen-letters a-long-harmless-value",
		"47114711":                                            "[secret PIN][secret PIN]",
		"0123456789abcdefghijklmnopqr":                        "[secret API_KEY]",
		`-----BEGIN KEY BLOCK-----\nAAAABBBBCCCCDDDDEEEE\nFF`: "[secret PEM_KEY]",
		"+AAAABBBBCCCCDDDDEEEE\r\n":                           "+[secret PEM_KEY]\r\n",
		"-----BEGIN KEY BLOCK-----":                           "-----BEGIN KEY BLOCK-----",
	} {
		if got := set.Mask(text); got != want {
			t.Errorf("Mask(%q) = %q, want %q", text, got, want)
		}
		if name, found := set.In([]byte(text)); found != (text != want) || !strings.Contains(want, name) {
			t.Errorf("In(%q) = %q, %v", text, name, found)
		}
	}
}

func TestSplitWritesAreMaskedLikeOne(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		value := rapid.StringMatching(`[xy]{1,5}`)
		set := FromEnviron([]string{"A=" + value.Draw(t, "a"), "B=" + value.Draw(t, "b")}, "A", "B")
		pieces := rapid.SliceOf(rapid.StringMatching(`[xyz]{0,6}`)).Draw(t, "pieces")
		var out strings.Builder
		w := set.Writer(&out)
		for _, piece := range pieces {
			_, _ = io.WriteString(w, piece)
			if held := len(w.(*writer).held); held >= set.Longest() {
				t.Fatalf("%d bytes are held back", held)
			}
		}
		_ = w.Close()
		if want := set.Mask(strings.Join(pieces, "")); out.String() != want {
			t.Fatalf("got %q, want %q", &out, want)
		}
		if name, found := set.In([]byte(out.String())); found {
			t.Fatalf("%s is still in %q", name, &out)
		}
	})
}

func TestHarmlessOutputIsNotDelayed(t *testing.T) {
	for _, set := range []*Set{nil, FromEnviron([]string{"API_KEY=0123456789abcdef"})} {
		var out strings.Builder
		_, _ = io.WriteString(set.Writer(&out), "working...")
		if out.String() != "working..." {
			t.Errorf("got %q", &out)
		}
	}
}
