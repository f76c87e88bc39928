package cli

import (
	"context"
	"encoding/json"
	"errors"
	"io"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/cli-runtime/pkg/printers"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"crewctl.dev/crewctl/api/v1alpha1"
	"crewctl.dev/crewctl/internal/kube"
	"crewctl.dev/crewctl/internal/text"
)

// getter is one run of get.
type getter struct {
	*app
	filter
	output                               string
	watch, allNamespaces, ignoreNotFound bool
	table                                printers.PrintOptions

	api *rest.RESTClient
	// objects is nil when tables are printed.
	objects *printer
}

func (a *app) getCommand() *cobra.Command {
	g := &getter{app: a}
	command := &cobra.Command{
		Use:   "get (KIND[,KIND...] [NAME...] | KIND/NAME...)",
		Short: "List teams, tasks, workers or messages",
		Example: "  crewctl get teams\n  crewctl get tasks --team demo -o wide\n" +
			"  crewctl get team demo -o jsonpath='{.status.branch}'",
		Args: needsArgs("say what to get: teams, tasks, workers, messages or all"),
		RunE: func(command *cobra.Command, args []string) error { return g.run(command.Context(), args) },
	}
	g.addFlags(command)
	set := command.Flags()
	set.StringVarP(&g.output, "output", "o", "", "wide, json, yaml, name or jsonpath=TEMPLATE")
	set.BoolVarP(&g.watch, "watch", "w", false, "go on to print changes")
	set.BoolVarP(&g.allNamespaces, "all-namespaces", "A", false, "list every namespace")
	set.BoolVar(&g.ignoreNotFound, "ignore-not-found", false, "a name that is not there is no error")
	set.BoolVar(&g.table.NoHeaders, "no-headers", false, "print no header line")
	set.BoolVar(&g.table.ShowLabels, "show-labels", false, "add a column of labels")
	return command
}

func needsArgs(message string) cobra.PositionalArgs {
	return func(_ *cobra.Command, args []string) error {
		if len(args) == 0 {
			return errors.New(message)
		}
		return nil
	}
}

func (f *filter) addFlags(command *cobra.Command) {
	command.Flags().StringVarP(&f.selector, "selector", "l", "", "a label selector, such as crewctl.dev/origin=plan")
	command.Flags().StringVarP(&f.team, "team", "t", "", "only this team's objects, which may then go by their short names")
}

// query is one list request.
type query struct {
	kind    kind
	options *client.ListOptions
}

func (g *getter) run(ctx context.Context, args []string) error {
	targets, err := parseTargets(args)
	if err == nil {
		err = g.check(targets)
	}
	if err != nil {
		return err
	}
	named := len(targets[0].names) > 0
	if g.table.Wide = g.output == "wide"; g.output != "" && !g.table.Wide {
		if g.objects, err = g.newPrinter(g.output); err != nil {
			return err
		}
	}
	switch {
	case g.watch && (len(targets) > 1 || len(targets[0].names) > 1):
		return usagef("--watch takes one kind, and at most one name")
	case g.allNamespaces && named:
		return usagef("a name needs a namespace; give -n in place of -A")
	}
	g.table.WithNamespace, g.table.WithKind = g.allNamespaces, len(targets) > 1

	c, err := g.open(ctx)
	if errors.Is(err, errNoState) && !g.watch && (!named || g.ignoreNotFound) {
		return g.printAll(ctx, nil, named, false)
	} else if err != nil {
		return err
	}
	if err := g.warnOfFaults(ctx, c); err != nil {
		return err
	}
	config := kube.Unthrottled(c.config)
	config.APIPath, config.GroupVersion = "/apis", &v1alpha1.GroupVersion
	config.NegotiatedSerializer = serializer.NewCodecFactory(kube.Scheme()).WithoutConversion()
	if g.api, err = rest.RESTClientFor(config); err != nil {
		return err
	}
	queries, err := g.queries(ctx, c, targets)
	if err != nil {
		return err
	}
	if g.watch && len(queries) > 0 {
		return g.follow(ctx, c, queries[0])
	}
	return g.printAll(ctx, queries, named, len(targets) == 1 && len(targets[0].names) == 1)
}

func (g *getter) queries(ctx context.Context, c *connection, targets []target) (queries []query, err error) {
	namespace := g.namespace
	if g.allNamespaces {
		namespace = metav1.NamespaceAll
	}
	for _, t := range targets {
		if len(t.names) == 0 {
			options, err := g.options(namespace, t.kind)
			if err != nil {
				return nil, err
			}
			queries = append(queries, query{t.kind, options})
		}
		for _, name := range t.names {
			object, err := c.findOne(ctx, t.kind, client.ObjectKey{Namespace: namespace, Name: name}, g.team)
			if g.ignoreNotFound && errors.As(err, &notFoundError{}) {
				continue
			} else if err != nil {
				return nil, err
			}
			options := &client.ListOptions{Namespace: namespace}
			client.MatchingFields{"metadata.name": object.GetName()}.ApplyToList(options)
			queries = append(queries, query{t.kind, options})
		}
	}
	return queries, nil
}

func (g *getter) request(q query) *rest.Request {
	request := g.api.Get().NamespaceIfScoped(q.options.Namespace, q.options.Namespace != "").Resource(q.kind.plural()).
		SpecificallyVersionedParams(q.options.AsListOptions(), metav1.ParameterCodec, metav1.SchemeGroupVersion)
	if g.objects != nil {
		return request
	}
	if !g.table.ShowLabels && !g.table.WithNamespace {
		request.Param("includeObject", string(metav1.IncludeNone))
	}
	return request.SetHeader("Accept", "application/json;as=Table;v=v1;g=meta.k8s.io")
}

// page is a list or a table, whichever was asked for.
type page struct {
	metav1.Table
	Items []unstructured.Unstructured `json:"items"`
}

func (g *getter) fetch(ctx context.Context, q query) (*page, error) {
	result := g.request(q).Do(ctx)
	if err := result.Error(); err != nil {
		return nil, err
	}
	data, _ := result.Raw() // Its error is the one above.
	var fetched page
	return &fetched, json.Unmarshal(data, &fetched)
}

func (g *getter) printAll(ctx context.Context, queries []query, named, single bool) error {
	var items []unstructured.Unstructured
	var kinds []kind
	tables := map[kind]*metav1.Table{}
	for _, q := range queries {
		fetched, err := g.fetch(ctx, q)
		if err != nil {
			return err
		}
		items = append(items, fetched.Items...)
		if table := tables[q.kind]; table != nil {
			table.Rows = append(table.Rows, fetched.Rows...)
		} else if len(fetched.Rows) > 0 {
			kinds, tables[q.kind] = append(kinds, q.kind), &fetched.Table
		}
	}
	switch {
	case named && len(items)+len(kinds) == 0:
	case g.objects != nil:
		return g.objects.print(items, single)
	case len(kinds) == 0:
		g.notef("No resources found.")
	}
	for i, k := range kinds {
		if i > 0 && !g.table.NoHeaders {
			g.printf("")
		}
		if err := g.tablePrinter(k)(tables[k]); err != nil {
			return err
		}
	}
	return nil
}

// tablePrinter returns a function that prints rows of one kind, with one header and steady widths.
func (g *getter) tablePrinter(k kind) func(*metav1.Table) error {
	options := g.table
	options.Kind.Group, options.Kind.Kind = v1alpha1.GroupVersion.Group, string(k)
	format, writer := printers.NewTablePrinter(options), printers.GetNewTabWriter(g.Out)
	var columns []metav1.TableColumnDefinition
	return func(table *metav1.Table) error {
		if len(table.ColumnDefinitions) > 0 {
			columns = table.ColumnDefinitions
		}
		table.ColumnDefinitions = columns
		for i := range table.Rows {
			row := &table.Rows[i]
			for j, cell := range row.Cells {
				if words, isText := cell.(string); isText {
					row.Cells[j] = text.Line(words, maxLine)
				} else if cell == nil && j < len(columns) && columns[j].Name == "USD" {
					row.Cells[j] = "unknown"
				}
			}
			if row.Object.Raw != nil {
				row.Object.Object = &metav1.PartialObjectMetadata{}
				if err := json.Unmarshal(row.Object.Raw, row.Object.Object); err != nil {
					return err
				}
			}
		}
		return errors.Join(format.PrintObj(table, writer), writer.Flush())
	}
}

// follow prints a list and then its changes. After a break it prints the list again, since changes may have been missed.
func (g *getter) follow(ctx context.Context, c *connection, q query) error {
	printRows := g.tablePrinter(q.kind)
	show := func(p *page) error {
		if g.objects == nil {
			return printRows(&p.Table)
		}
		for i := range p.Items {
			if err := g.objects.print(p.Items[i:i+1], true); err != nil {
				return err
			}
		}
		return nil
	}
	return c.persist(ctx, func() (bool, error) {
		list, err := g.fetch(ctx, q)
		if err != nil {
			return false, err
		}
		if err := show(list); err != nil {
			return true, err
		}
		stream, err := g.request(q).Param("watch", "true").Param("resourceVersion", list.ResourceVersion).Stream(ctx)
		if err != nil {
			return false, err
		}
		defer func() { _ = stream.Close() }()
		return g.showEvents(stream, show)
	})
}

func (g *getter) showEvents(stream io.Reader, show func(*page) error) (bool, error) {
	for decoder := json.NewDecoder(stream); ; {
		var event metav1.WatchEvent
		if decoder.Decode(&event) != nil || event.Type == string(watch.Error) {
			return false, nil //nolint:nilerr // A watch that breaks is started again.
		}
		changed := &page{Items: make([]unstructured.Unstructured, 1)}
		var into any = &changed.Items[0]
		if g.objects == nil {
			into = &changed.Table
		}
		err := json.Unmarshal(event.Object.Raw, into)
		if err == nil {
			err = show(changed)
		}
		if err != nil {
			return true, err
		}
	}
}
