package workspace

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"crewctl.dev/crewctl/internal/secret"
)

func TestInspect(t *testing.T) {
	const token, key = "made-up-token-0123456789", "first-line-of-a-key\nsecond-line-of-a-key"
	secrets := secret.FromEnviron([]string{"API_TOKEN=" + token, "PRIVATE_KEY=" + key})
	for name, test := range map[string]struct {
		path, before, after string
		marked              bool
		secret              string
	}{
		"markers":                       {after: "<<<<<<< ours\na\n=======\nb\n>>>>>>> theirs\n", marked: true},
		"one marker":                    {after: "a\n>>>>>>> theirs\n", marked: true},
		"an underlined heading":         {after: "Title\n=======\n"},
		"a marker within a line":        {after: "say <<<<<<< ours\n"},
		"a marker that was there":       {before: "<<<<<<< ours\n", after: "<<<<<<< ours\nmore\n"},
		"a marker that is removed":      {before: "<<<<<<< ours\n", after: "resolved\n"},
		"a patch":                       {after: "diff --git a/x b/x\n@@ -1 +1 @@\n+<<<<<<< ours\n"},
		"a secret":                      {after: "token = " + token + "\n", secret: "API_TOKEN"},
		"a secret in a binary file":     {after: "\x00\x01" + token, secret: "API_TOKEN"},
		"a secret across two buffers":   {after: strings.Repeat("x", 64<<10-10) + token, secret: "API_TOKEN"},
		"a secret of two lines":         {after: key + "\n", secret: "PRIVATE_KEY"},
		"a secret after two plus signs": {after: "++ " + token + "\n", secret: "API_TOKEN"},
		"a secret as a file's name":     {path: "m" + token, after: "text\n", secret: "API_TOKEN"},
		"a secret that is removed":      {before: token + "\n", after: "gone\n"},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			if test.path == "" {
				test.path = "middle"
				f.write(f.repo, test.path, test.before)
				f.commit(f.repo)
			}
			// The files around it, one of which becomes a link, must not be blamed.
			j := f.begin().job("a", 1)
			f.must(os.Remove(filepath.Join(j.Dir, "README.md")))
			f.must(os.Symlink("src", filepath.Join(j.Dir, "README.md")))
			change, err := f.run.Inspect(j.save("empty", "", test.path, test.after, "z", "last\n").Work, secrets)
			change.added, change.rewritten = nil, nil
			f.must(err)
			want := Change{Paths: []string{"README.md", "empty", test.path, "z"}, Secret: test.secret}
			if test.marked {
				want.Marked = []string{test.path}
			}
			if test.secret != "" {
				want.Leaking = []string{test.path}
			}
			f.equal("the change", change, want)
		})
	}
}
