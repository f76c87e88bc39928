package driver

import (
	"os"
	"path/filepath"
	"testing"

	"crewctl.dev/crewctl/api/v1alpha1"
)

func TestPermitRuns(t *testing.T) {
	request := Request{
		Dir: t.TempDir(), Checks: []string{"make lint && go vet ./... > vet.txt", "make test"},
		Route: v1alpha1.RoleRoute{Route: v1alpha1.Route{Allow: []string{"go build"}}},
	}
	for line, want := range map[string]bool{
		"make lint && go vet ./... > vet.txt": true, "make test 2>&1 | tail -5": true, "go build -o 'a b' ./...": true,
		"cd sub && go build 2>/dev/null": true, "git --no-pager log -3 HEAD^{commit} -- src/*.go | head": true, `grep -r "a b" .`: true,

		"": false, "make test x": false, "make": false, "go builder": false, "go build; rm x": false, "go build $(rm x)": false,
		"go build `rm x`": false, "X=1 go build": false, "go build > x": false, "ls >&x": false, "cat <(rm x)": false,
		"(rm x)": false, "ls | sh": false, "ls &\nrm x": false, "cd .. && make test": false, "cd / && go build": false,
		"cd ~ && make test": false, "cd && make test": false, "git commit": false, "git -c core.pager=x log": false,
		"git diff --output=x": false, `git diff "--out"put=x`: false, `git diff \--output=x`: false, "git diff {--output=x,}": false,
		"git diff *": false, "git diff $'--output=x'": false, "git diff $X": false, "ls 'unclosed": false,
	} {
		if got := request.Permit().Runs(line); got != want {
			t.Errorf("Runs(%q) = %v", line, got)
		}
	}
	request.ReadOnly, request.Route.Permissions = true, v1alpha1.PermissionsFull
	if permit := request.Permit(); permit.Runs("go build") || permit.Edits("a") || !permit.Runs("make test") {
		t.Error("a read-only role has more, or less, than its checks")
	}
}

func TestPermitEdits(t *testing.T) {
	dir := t.TempDir()
	if err := os.Symlink(t.TempDir(), filepath.Join(dir, "link")); err != nil {
		t.Fatal(err)
	}
	for path, want := range map[string]bool{
		"a": true, "new/deep/a": true, dir + "/a": true, ".gitignore": true,
		"../a": false, dir + "/../a": false, dir + "-other/a": false, "link/a": false, ".git": false, "sub/.Git/config": false, "": false,
	} {
		if got := (Request{Dir: dir}).Permit().Edits(path); got != want {
			t.Errorf("Edits(%q) = %v", path, got)
		}
	}
}
