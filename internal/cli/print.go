package cli

import (
	"bytes"
	"encoding/json"
	"io"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/cli-runtime/pkg/printers"

	"crewctl.dev/crewctl/internal/text"
)

// printer prints whole objects in one of kubectl's formats.
type printer struct {
	format printers.ResourcePrinter
	out    io.Writer
	// guard is set for formats that do not escape text, when a terminal reads them.
	guard bool
}

func (a *app) newPrinter(format string) (*printer, error) {
	p := &printer{out: a.Out}
	switch name, template, _ := strings.Cut(format, "="); {
	case format == "json":
		p.format = &printers.JSONPrinter{}
	case format == "yaml":
		p.format = &printers.YAMLPrinter{}
	case format == "name":
		p.format = &printers.NamePrinter{}
	case name == "jsonpath" && template != "":
		path, err := printers.NewJSONPathPrinter(template)
		if err != nil {
			return nil, usagef("--output %s: %v", format, err)
		}
		path.AllowMissingKeys(true)
		file, isFile := a.Out.(*os.File)
		p.format, p.guard = path, isFile && term.IsTerminal(int(file.Fd()))
	default:
		return nil, usagef("unknown output format %q; use json, yaml, name or jsonpath=TEMPLATE", text.Head(format, 100))
	}
	return p, nil
}

// print prints a List of items, or the only item by itself.
func (p *printer) print(items []unstructured.Unstructured, single bool) error {
	for i := range items {
		unstructured.RemoveNestedField(items[i].Object, "metadata", "managedFields")
	}
	var object runtime.Object = &unstructured.UnstructuredList{Object: fields{"apiVersion": "v1", "kind": "List"}, Items: items}
	if single {
		object = &items[0]
	}
	if !p.guard {
		return p.format.PrintObj(object, p.out)
	}
	var raw bytes.Buffer
	if err := p.format.PrintObj(object, &raw); err != nil {
		return err
	}
	_, err := io.WriteString(p.out, text.Printable(raw.String()))
	return err
}

// printTable prints rows under a header. Each cell is kept to one line.
func (a *app) printTable(header []string, rows [][]string) {
	if len(rows) == 0 {
		return
	}
	var table bytes.Buffer
	writer := printers.GetNewTabWriter(&table)
	// Writes to memory do not fail.
	for _, row := range append([][]string{header}, rows...) {
		for i, cell := range row {
			row[i] = text.Line(cell, 120)
		}
		_, _ = io.WriteString(writer, strings.Join(row, "\t")+"\n")
	}
	_ = writer.Flush()
	a.printf("")
	for line := range strings.Lines(table.String()) {
		a.printf("%s", strings.TrimRight(line, " \n"))
	}
}

// jsonFlag is -o for the verbs that write either for people or in JSON.
type jsonFlag bool

func (f *jsonFlag) add(command *cobra.Command) {
	command.Flags().VarP(f, "output", "o", "json, for scripts")
}

func (f *jsonFlag) String() string { return "" }

func (f *jsonFlag) Type() string { return "string" }

func (f *jsonFlag) Set(value string) error {
	if *f = value == "json"; !*f {
		return usagef("the only format is json")
	}
	return nil
}

// printJSON prints a value on one line.
func (a *app) printJSON(value any) error { return json.NewEncoder(a.Out).Encode(value) }
