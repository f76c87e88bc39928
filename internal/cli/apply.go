package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"regexp"
	"slices"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"crewctl.dev/crewctl/api/v1alpha1"
	"crewctl.dev/crewctl/internal/manifest"
)

const (
	// applyManager owns what manifests state. Verbs edit under another name, so that applying leaves their edits be.
	applyManager = "crewctl"
	// parallelWrites keeps the server busy while it syncs each file.
	parallelWrites = 16
)

func (a *app) applyCommand() *cobra.Command {
	var paths []string
	var dryRun bool
	command := &cobra.Command{
		Use:     "apply -f FILE",
		Short:   "Create or update Teams, Tasks and Workers from manifests",
		Example: "  crewctl apply -f team.yaml\n  generate-tasks | crewctl apply -f -",
		Args:    cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			ctx := command.Context()
			if err := a.refuseAgents(); err != nil {
				return err
			}
			objects, err := a.readManifests(command, paths)
			if err != nil {
				return err
			}
			change, err := a.prepare(ctx, objects)
			if err != nil {
				return err
			}
			if dryRun {
				for _, object := range change.objects {
					a.printf("%s is valid (dry run)", title(object.Typed))
				}
				return nil
			}
			written, err := a.apply(ctx, change)
			for _, result := range written {
				a.printf("%s %s", title(result.object), result.outcome)
			}
			return err
		},
	}
	fileFlag(command, &paths)
	_ = command.MarkFlagRequired("filename") // The flag exists.
	command.Flags().BoolVar(&dryRun, "dry-run", false, "validate, and write nothing")
	return command
}

func fileFlag(command *cobra.Command, paths *[]string) {
	command.Flags().StringArrayVarP(paths, "filename", "f", nil, "a manifest, a folder of them, or - for stdin; may be repeated")
}

func (a *app) readManifests(command *cobra.Command, paths []string) ([]*manifest.Object, error) {
	type result struct {
		objects []*manifest.Object
		err     error
	}
	// A read of a terminal cannot be interrupted, so Ctrl-C leaves it behind.
	done := make(chan result, 1)
	go func() {
		objects, err := manifest.Read(manifest.Input{
			Paths: paths, Dir: a.Dir, Stdin: a.In, Namespace: a.namespace, OnlyNamespace: command.Flags().Changed("namespace"),
		})
		done <- result{objects, err}
	}()
	select {
	case read := <-done:
		return read.objects, read.err
	case <-command.Context().Done():
		return nil, command.Context().Err()
	}
}

// change is input that has passed every check, and is ready to be written.
type change struct {
	// objects has the Tasks and Workers first. A Team that came first could finish before its tasks arrived.
	objects []*manifest.Object
	stored  manifest.Stored
	// c is nil while there is no state directory.
	c *connection
	// starting lists the repositories from which a run is about to start.
	starting []string
}

func (c *change) storedTeam(key client.ObjectKey) *v1alpha1.Team {
	team, _ := c.stored[manifest.Key{Kind: "Team", Namespace: key.Namespace, Name: key.Name}].(*v1alpha1.Team)
	return team
}

func isTeam(object *manifest.Object) bool { return kindOf(object.Typed) == kindTeam }

func isChild(object *manifest.Object) bool { return !isTeam(object) }

func teamKey(object client.Object) client.ObjectKey {
	return client.ObjectKey{Namespace: object.GetNamespace(), Name: manifest.TeamOf(object)}
}

var remoteURL = regexp.MustCompile(`^([a-z+]+://|[^/\\]+@[^/\\]+:)`)

// prepare checks objects against each other, the store and their repositories, and fills them in. It creates nothing.
func (a *app) prepare(ctx context.Context, objects []*manifest.Object) (*change, error) {
	for _, object := range keep(objects, isTeam) {
		if url := object.Typed.(*v1alpha1.Team).Spec.Repository.URL; url != "" && !filepath.IsAbs(url) && !remoteURL.MatchString(url) {
			object.SetRepositoryURL(filepath.Join(a.Dir, url))
		}
	}
	change := &change{objects: slices.Concat(keep(objects, isChild), keep(objects, isTeam))}
	h, err := a.home()
	if err != nil {
		return nil, err
	}
	if h.Exists() {
		if err := manifest.Precheck(objects); err != nil {
			return nil, err
		}
		if change.c, err = a.connect(ctx); err != nil {
			return nil, err
		}
		if change.stored, err = change.c.storedFor(ctx, objects); err != nil {
			return nil, err
		}
	}
	notes, err := manifest.Check(objects, change.stored)
	if err != nil {
		return nil, err
	}
	for _, object := range change.objects {
		if isChild(object) {
			object.SetLabel(v1alpha1.LabelTeam, object.TeamName())
		} else if err := a.fillTeam(ctx, change, object); err != nil {
			return nil, err
		}
		if err := change.refuseGitOps(ctx, object); err != nil {
			return nil, err
		}
	}
	for _, note := range notes {
		a.notef("note: %s", note)
	}
	return change, nil
}

// storedFor reads what objects may replace or refer to. That leaves out the many tasks that teams made from their specs.
func (c *connection) storedFor(ctx context.Context, objects []*manifest.Object) (manifest.Stored, error) {
	stored := manifest.Stored{}
	add := func(k kind, namespace string, f filter) error {
		found, err := c.find(ctx, namespace, target{kind: k}, f)
		for _, object := range found {
			stored[manifest.KeyOf(object)] = object
		}
		return err
	}
	namespaces, teams := map[string]bool{}, map[client.ObjectKey]bool{}
	for _, object := range objects {
		key := teamKey(object.Typed)
		namespaces[key.Namespace], teams[key] = true, teams[key] || isChild(object)
	}
	for key, hasChildren := range teams {
		team := &v1alpha1.Team{}
		if err := c.Get(ctx, key, team); err == nil {
			stored[manifest.KeyOf(team)] = team
		} else if !apierrors.IsNotFound(err) {
			return nil, err
		}
		if team.DeletionTimestamp != nil {
			return nil, usagef("team %s is being deleted; wait for that with: %s", team.Name, commandFor("wait", team, "--for=delete"))
		}
		if hasChildren && team.Status.Planned {
			planned := labels.Set{v1alpha1.LabelOrigin: string(v1alpha1.OriginPlan)}
			if err := add(kindTask, key.Namespace, filter{team: key.Name, selector: planned.String()}); err != nil {
				return nil, err
			}
		}
	}
	for namespace := range namespaces {
		if err := add(kindTask, namespace, filter{selector: "!" + v1alpha1.LabelOrigin}); err != nil {
			return nil, err
		}
		if slices.ContainsFunc(objects, func(object *manifest.Object) bool { return kindOf(object.Typed) == kindWorker }) {
			if err := add(kindWorker, namespace, filter{}); err != nil {
				return nil, err
			}
		}
	}
	return stored, nil
}

// fillTeam states a Team's scope and repository. Left out of an apply, those of an existing Team would be removed.
func (a *app) fillTeam(ctx context.Context, change *change, object *manifest.Object) error {
	team := object.Typed.(*v1alpha1.Team)
	stored := change.storedTeam(teamKey(team))
	scope, url := a.scope(), a.Dir
	if stored != nil {
		scope, url = stored.Labels[v1alpha1.LabelScope], stored.Spec.Repository.URL
	}
	if scope = cmp.Or(team.Labels[v1alpha1.LabelScope], scope); scope != "" {
		object.SetLabel(v1alpha1.LabelScope, scope)
	}
	if url = cmp.Or(team.Spec.Repository.URL, url); url == "" {
		return nil
	}
	object.SetRepositoryURL(url)
	// A run that has begun holds its commit, and does not need the ref any more.
	if stored != nil && stored.Status.BaseCommit != "" && stored.Spec.Repository == team.Spec.Repository &&
		(team.Spec.Run == "" || team.Spec.Run == stored.Spec.Run) {
		return nil
	}
	root, err := a.repositoryRoot(ctx, url)
	if err != nil {
		return manifest.Problems{object.Problemf("spec.repository.url", "%v", err)}
	}
	object.SetRepositoryURL(filepath.Clean(root))
	if err := a.checkRef(ctx, team.Spec.Repository); err != nil {
		return manifest.Problems{object.Problemf("spec.repository.ref", "%v", err)}
	}
	if !slices.Contains(change.starting, root) {
		change.starting = append(change.starting, root)
	}
	return nil
}

// refuseGitOps refuses to take a field from a tool that would take it back.
func (c *change) refuseGitOps(ctx context.Context, object *manifest.Object) error {
	stored := c.stored[manifest.KeyOf(object.Typed)]
	if stored == nil || !slices.ContainsFunc(stored.GetManagedFields(), func(entry metav1.ManagedFieldsEntry) bool { return isGitOps(entry.Manager) }) {
		return nil
	}
	_, err := c.c.serverSideApply(ctx, object, client.DryRunAll)
	conflict, refused := errors.AsType[*apierrors.StatusError](err)
	if !refused || !apierrors.IsConflict(err) || conflict.ErrStatus.Details == nil {
		return err
	}
	for _, cause := range conflict.ErrStatus.Details.Causes {
		var manager string
		if _, err := fmt.Sscanf(cause.Message, "conflict with %q", &manager); err == nil && isGitOps(manager) {
			return manifest.Problems{object.Problemf(cause.Field[1:], "%s manages this field and would undo the edit; commit it instead", manager)}
		}
	}
	return nil
}

func (c *connection) serverSideApply(ctx context.Context, object *manifest.Object, option client.PatchOption) (client.Object, error) {
	data, err := object.Stated.MarshalJSON()
	if err != nil {
		return nil, err
	}
	result := kindOf(object.Typed).newObject()
	result.SetNamespace(object.Typed.GetNamespace())
	result.SetName(object.Typed.GetName())
	return result, c.Patch(ctx, result, client.RawPatch(types.ApplyPatchType, data), client.FieldOwner(applyManager), option)
}

// applied is an object as the server returned it.
type applied struct {
	object  client.Object
	outcome string
}

const unchanged = "unchanged"

// apply writes a change, and returns what it wrote even if it fails part of the way.
func (a *app) apply(ctx context.Context, change *change) (written []applied, err error) {
	if change.c == nil {
		if change.c, err = a.connect(ctx); err != nil {
			return nil, err
		}
	}
	handed := map[client.ObjectKey]bool{}
	for _, object := range change.objects {
		if key := teamKey(object.Typed); !handed[key] {
			handed[key] = true
			if err := a.handEnvironment(ctx, change.c, key); err != nil {
				return nil, err
			}
		}
	}
	children, err := change.write(ctx, keep(change.objects, isChild))
	if err = cmp.Or(ctx.Err(), err); err != nil {
		return children, err
	}
	// From here on Ctrl-C must not leave it in doubt whether a team was started.
	ctx = context.WithoutCancel(ctx)
	teams, err := change.write(ctx, keep(change.objects, isTeam))
	if err == nil {
		err = change.wakeTeams(ctx, children)
	}
	for _, root := range change.starting {
		a.noteUncommitted(ctx, root)
	}
	return append(children, teams...), err
}

func (c *change) write(ctx context.Context, objects []*manifest.Object) ([]applied, error) {
	results := make([]applied, len(objects))
	err := inParallel(ctx, len(objects), func(ctx context.Context, i int) error {
		after, err := c.c.serverSideApply(ctx, objects[i], client.ForceOwnership)
		if err != nil {
			return fmt.Errorf("apply %s: %w", title(objects[i].Typed), err)
		}
		results[i] = applied{after, outcome(c.stored[manifest.KeyOf(after)], after)}
		return nil
	})
	return keep(results, func(result applied) bool { return result.object != nil }), err
}

// outcome does not go by resource versions, which change with every status that a controller writes.
func outcome(before, after client.Object) string {
	switch {
	case before == nil || before.GetUID() != after.GetUID():
		return "created"
	case before.GetGeneration() == after.GetGeneration() && maps.Equal(before.GetLabels(), after.GetLabels()) &&
		maps.Equal(before.GetAnnotations(), after.GetAnnotations()):
		return unchanged
	}
	return "configured"
}

// wakeTeams makes the status of teams at rest stale when their children changed, so that a wait does not take it for
// the answer.
func (c *change) wakeTeams(ctx context.Context, children []applied) error {
	woken := map[client.ObjectKey]bool{}
	for _, child := range children {
		key := teamKey(child.object)
		if team := c.storedTeam(key); team != nil && child.outcome != unchanged && !woken[key] {
			woken[key] = true
			if err := c.c.edit(ctx, team.DeepCopy(), edit{wake: true}); client.IgnoreNotFound(err) != nil {
				return err
			}
		}
	}
	return nil
}

// inParallel calls do for each index below count, and stops at the first error.
func inParallel(ctx context.Context, count int, do func(ctx context.Context, i int) error) error {
	group, running := errgroup.WithContext(ctx)
	group.SetLimit(parallelWrites)
	for i := 0; i < count && running.Err() == nil; i++ {
		group.Go(func() error { return do(running, i) })
	}
	return cmp.Or(group.Wait(), ctx.Err())
}
