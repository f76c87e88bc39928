package main

import (
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"
)

// filesHeading starts the line of a task's description that tells the executor its files.
const filesHeading = "Rewrite: "

// importers maps each package's folder to those of its files that import io/ioutil.
func importers() (map[string][]string, error) {
	sources, err := loadAll()
	found := map[string][]string{}
	for _, s := range sources {
		if dir := path.Dir(s.path); s.importsIoutil() {
			found[dir] = append(found[dir], s.path)
		}
	}
	return found, err
}

func explore(string) (answer, error) {
	found, err := importers()
	dirs := slices.Sorted(maps.Keys(found))
	return answer{Summary: fmt.Sprintf("%d packages import io/ioutil: %s.", len(dirs), strings.Join(dirs, ", "))}, err
}

func plan(string) (answer, error) {
	found, err := importers()
	var tasks []task
	for _, dir := range slices.Sorted(maps.Keys(found)) {
		tasks = append(tasks, task{
			Name:        strings.NewReplacer("/", "-", ".", "root").Replace(dir),
			Description: fmt.Sprintf("Replace io/ioutil in %s\n\n%s%s", dir, filesHeading, strings.Join(found[dir], ", ")),
			Files:       found[dir],
		})
	}
	return answer{Summary: fmt.Sprintf("%d tasks, one for each package.", len(tasks)), Tasks: tasks}, err
}

func analyse(string) (answer, error) {
	return answer{Summary: "The import must go, and the packages must stay as they are to their callers.", Acceptance: []string{
		"No file imports io/ioutil.",
		"Every file is formatted as gofmt would.",
		"Every file declares the functions that it did before, tests included.",
	}}, nil
}
