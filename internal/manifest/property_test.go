package manifest

import (
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"

	"crewctl.dev/crewctl/api/v1alpha1"
)

// awkward is text that YAML, JSON or a shell gives a meaning to.
var awkward = []string{
	"no", "on", "1", "0x1f", "1e3", "null", "~", "2024-01-01", "<<", "! x", "*a", "&a", "a: b", "# c", "- d", "---", "'", `"`, `\`,
	"{", "[", "%", "|", " ", "\t", "\n", "\r\n", "\x1b[2J", "\u0085", "\u2028", "\ufeff", "é", "🙂", "日本語", "$(x)",
}

func randomText(random *rand.Rand) string {
	var words strings.Builder
	for range 1 + random.IntN(4) {
		words.WriteString(awkward[random.IntN(len(awkward))])
	}
	return words.String()
}

func randomTeam(random *rand.Rand) v1alpha1.TeamSpec {
	spec := v1alpha1.TeamSpec{Goal: randomText(random), Workers: new(random.Int32N(21)), Checks: []string{"x" + randomText(random)}}
	names := []string{"no", "on", "n", "1", "1.10", "true", "null", "api"}
	random.Shuffle(len(names), func(i, j int) { names[i], names[j] = names[j], names[i] })
	for i, name := range names[:1+random.IntN(len(names))] {
		work := v1alpha1.Work{Description: randomText(random), ReadOnly: random.IntN(2) == 0}
		if i > 0 {
			work.BlockedBy = []string{names[random.IntN(i)]}
		}
		spec.Tasks = append(spec.Tasks, v1alpha1.NamedTask{Name: name, Work: work})
	}
	return spec
}

// forms returns a Team as indented JSON and as YAML.
func forms(t *testing.T, spec v1alpha1.TeamSpec) []string {
	t.Helper()
	asJSON, err := json.MarshalIndent(map[string]any{
		"apiVersion": v1alpha1.GroupVersion.String(), "kind": "Team", "metadata": map[string]any{"name": "demo"}, "spec": spec,
	}, "", "\t")
	if err != nil {
		t.Fatal(err)
	}
	root, err := (&source{text: asJSON}).jsonDocuments()()
	if err != nil {
		t.Fatal(err)
	}
	asYAML, err := yaml.Marshal(root)
	if err != nil {
		t.Fatal(err)
	}
	return []string{string(asJSON), string(asYAML)}
}

// parser reads many inputs with definitions that are compiled once.
func parser() func(string) *reader {
	shared := &schemas{}
	return func(content string) *reader {
		r := &reader{Input: Input{Namespace: "default"}, schemas: shared}
		r.parse("team.yaml", []byte(content))
		return r
	}
}

func TestTextArrivesVerbatim(t *testing.T) {
	t.Parallel()
	parse := parser()
	for seed := range uint64(300) {
		want := randomTeam(rand.New(rand.NewPCG(seed, 1)))
		for _, content := range forms(t, want) {
			r := parse(content)
			if _, err := Check(r.objects, nil); len(r.problems) > 0 || err != nil {
				t.Fatalf("seed %d: %v %v\n%s", seed, r.problems, err, content)
			}
			got := r.objects[0].Typed.(*v1alpha1.Team).Spec
			if got.Goal != want.Goal || *got.Workers != *want.Workers || !slices.Equal(got.Checks, want.Checks) || !reflect.DeepEqual(got.Tasks, want.Tasks) {
				t.Fatalf("seed %d: got %+v from\n%s", seed, got, content)
			}
		}
	}
}

func TestAMisspeltFieldIsFoundOnItsLine(t *testing.T) {
	t.Parallel()
	parse := parser()
	for seed := range uint64(300) {
		random := rand.New(rand.NewPCG(seed, 2))
		name := []string{"goal", "workers", "checks", "tasks", "description"}[random.IntN(5)]
		for _, content := range forms(t, randomTeam(random)) {
			at := strings.LastIndex(content, `"`+name+`":`) + 1
			want := fmt.Sprintf("team.yaml:%d: ", 1+strings.Count(content[:at], "\n"))
			got := parse(content[:at] + "x" + content[at:]).problems.Error()
			if !strings.HasPrefix(got, want) || !strings.HasSuffix(got, fmt.Sprintf(".x%s: unknown field; did you mean %[1]q?", name)) {
				t.Fatalf("seed %d: got %q, want it to start with %q\n%s", seed, got, want, content)
			}
		}
	}
}

func FuzzRead(f *testing.F) {
	f.Add(head + "  goal: &g x\n  tasks:\n  - &t {name: a, subject: *g}\n  - {<<: *t, name: b, blockedBy: [a]}\n  budget: {usd: 1.5}\n")
	f.Add(task("a", "team: demo, retry: 1, files: ['**/*.go']") + "---\n{apiVersion: crewctl.dev/v1alpha1, kind: Worker, metadata: {name: w}, spec: {team: demo}}")
	f.Add(`{"apiVersion": "v1", "kind": "List", "items": [{"apiVersion": "crewctl.dev/v1alpha1", "kind": "Team", "metadata": {"name": "a"}}]}`)
	f.Add("\xff\xfek\x00:\x00")
	parse := parser()
	f.Fuzz(func(t *testing.T, content string) {
		r := parse(content)
		problems := r.problems
		if _, err := Check(r.objects, nil); err != nil {
			found, _ := errors.AsType[Problems](err)
			problems = append(problems, found...)
		}
		for _, problem := range problems {
			if problem.File != "team.yaml" || problem.Line < 1 || problem.Message == "" {
				t.Fatalf("a fault has no place: %+v", problem)
			}
		}
		for _, object := range r.objects {
			data, err := object.Stated.MarshalJSON()
			if err != nil {
				t.Fatal(err)
			}
			if again := parse(string(data)); len(again.objects) != 1 || !reflect.DeepEqual(again.objects[0].Typed, object.Typed) {
				t.Fatalf("what would be applied reads differently: %s: %v", data, again.problems)
			}
		}
	})
}

func BenchmarkRead(b *testing.B) {
	for _, tasks := range []int{0, v1alpha1.MaxTasks} {
		var content strings.Builder
		content.WriteString(head)
		for i := range tasks {
			content.WriteString(task(fmt.Sprint("t", i), fmt.Sprintf("team: demo, description: Do it., blockedBy: [t%d]", i+1)))
		}
		b.Run(fmt.Sprint(tasks, "-tasks"), func(b *testing.B) {
			for b.Loop() {
				if _, err := load(content.String(), nil); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
