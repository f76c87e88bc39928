package sim

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strconv"

	jsonpatch "github.com/evanphx/json-patch/v5"
	"k8s.io/apiextensions-apiserver/pkg/apis/apiextensions"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	structural "k8s.io/apiextensions-apiserver/pkg/apiserver/schema"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/defaulting"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"crewctl.dev/crewctl/api/v1alpha1"
	"crewctl.dev/crewctl/config/crd"
	"crewctl.dev/crewctl/internal/kube"
)

const (
	kindTeam   = "Team"
	kindTask   = "Task"
	kindWorker = "Worker"
)

func kinds() []string { return []string{kindTeam, kindTask, kindWorker} }

func kindOf(object client.Object) string { return reflect.TypeOf(object).Elem().Name() }

func part(object client.Object, name string) reflect.Value {
	return reflect.ValueOf(object).Elem().FieldByName(name)
}

func clone[T client.Object](object T) T { return object.DeepCopyObject().(T) }

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func decode(like client.Object, data []byte) client.Object {
	object := reflect.New(reflect.TypeOf(like).Elem()).Interface().(client.Object)
	return must(object, json.Unmarshal(data, object))
}

// schemas holds the real definitions, by kind, for their defaults.
type schemas map[string]*structural.Structural

func loadSchemas() schemas {
	all := schemas{}
	for _, definition := range must(crd.Definitions()) {
		var props apiextensions.JSONSchemaProps
		err := apiextensionsv1.Convert_v1_JSONSchemaProps_To_apiextensions_JSONSchemaProps(definition.Spec.Versions[0].Schema.OpenAPIV3Schema, &props, nil)
		all[definition.Spec.Names.Kind] = must(structural.NewStructural(must(&props, err)))
	}
	return all
}

func (s schemas) withDefaults(object client.Object) client.Object {
	var fields map[string]any
	err := json.Unmarshal(must(json.Marshal(object)), &fields)
	defaulting.Default(must(fields, err), s[kindOf(object)])
	return decode(object, must(json.Marshal(fields)))
}

// table holds the objects of one kind by name. An object is never changed once it is in a table.
type table map[string]client.Object

func get[T client.Object](t table, name string) T {
	object, _ := t[name].(T)
	return object
}

// list returns the objects of a team or, given "", all.
func list[T client.Object](t table, team string) (objects []T) {
	for _, name := range slices.Sorted(maps.Keys(t)) {
		if team == "" || kube.TeamOf(t[name]).Name == team {
			objects = append(objects, t[name].(T))
		}
	}
	return objects
}

// change is one watch event. An object that has gone is nil.
type change struct {
	name    string
	object  client.Object
	version int
}

// api is an API server for one namespace, in memory.
type api struct {
	schemas schemas
	clock   clock.PassiveClock
	tables  map[string]table
	logs    map[string][]change
	version int
	onWrite func(before, after client.Object)
}

func (a *api) team(name string) *v1alpha1.Team { return get[*v1alpha1.Team](a.tables[kindTeam], name) }
func (a *api) task(name string) *v1alpha1.Task { return get[*v1alpha1.Task](a.tables[kindTask], name) }
func (a *api) teams() []*v1alpha1.Team         { return list[*v1alpha1.Team](a.tables[kindTeam], "") }
func (a *api) tasks(team string) []*v1alpha1.Task {
	return list[*v1alpha1.Task](a.tables[kindTask], team)
}

func (a *api) workers(team string) []*v1alpha1.Worker {
	return list[*v1alpha1.Worker](a.tables[kindWorker], team)
}

func (a *api) commit(kind, name string, object client.Object) {
	before := a.tables[kind][name]
	if a.version++; object == nil {
		delete(a.tables[kind], name)
	} else {
		object.SetResourceVersion(strconv.Itoa(a.version))
		a.tables[kind][name] = object
	}
	a.logs[kind] = append(a.logs[kind], change{name, object, a.version})
	a.onWrite(before, object)
}

// find returns the stored object, if it is the one and the version that like names.
func (a *api) find(like client.Object) (client.Object, error) {
	stored, resource := a.tables[kindOf(like)][like.GetName()], schema.GroupResource{Resource: kindOf(like)}
	switch uid, version := like.GetUID(), like.GetResourceVersion(); {
	case stored == nil:
		return nil, apierrors.NewNotFound(resource, like.GetName())
	case uid != "" && uid != stored.GetUID(), version != "" && version != stored.GetResourceVersion():
		return nil, apierrors.NewConflict(resource, like.GetName(), errors.New("it has changed"))
	}
	return stored, nil
}

func (a *api) create(object client.Object) error {
	if a.tables[kindOf(object)][object.GetName()] != nil {
		return apierrors.NewAlreadyExists(schema.GroupResource{Resource: kindOf(object)}, object.GetName())
	}
	object = clone(object)
	part(object, "Status").SetZero()
	object.SetUID(types.UID(fmt.Sprint("uid-", a.version)))
	object.SetGeneration(1)
	object.SetCreationTimestamp(metav1.NewTime(a.clock.Now()))
	a.commit(kindOf(object), object.GetName(), a.schemas.withDefaults(object))
	return nil
}

// update writes the status of an object, or else all but that, and gives the object what was stored.
func (a *api) update(object client.Object, status bool) error {
	stored, err := a.find(object)
	if err != nil {
		return err
	}
	next := clone(stored)
	if status {
		part(next, "Status").Set(part(object, "Status"))
		next = decode(next, must(json.Marshal(next)))
	} else {
		next = a.schemas.withDefaults(object)
		part(next, "Status").Set(part(stored, "Status"))
		if !reflect.DeepEqual(part(next, "Spec").Interface(), part(stored, "Spec").Interface()) {
			next.SetGeneration(stored.GetGeneration() + 1)
		}
	}
	if next.GetDeletionTimestamp() != nil && len(next.GetFinalizers()) == 0 {
		a.commit(kindOf(next), next.GetName(), nil)
	} else if !reflect.DeepEqual(next, stored) {
		a.commit(kindOf(next), next.GetName(), next)
	}
	copyInto(object, next)
	return nil
}

func copyInto(to, from client.Object) {
	reflect.ValueOf(to).Elem().Set(reflect.ValueOf(clone(from)).Elem())
}

func (a *api) delete(like client.Object) error {
	stored, err := a.find(like)
	switch {
	case err != nil:
	case len(stored.GetFinalizers()) == 0:
		a.commit(kindOf(like), like.GetName(), nil)
	case stored.GetDeletionTimestamp() == nil:
		next := clone(stored)
		next.SetDeletionTimestamp(new(metav1.Unix(a.clock.Now().Unix(), 0)))
		next.SetGeneration(next.GetGeneration() + 1)
		a.commit(kindOf(like), like.GetName(), next)
	}
	return err
}

// named returns an empty object with the kind and name of another, which matches any version of it.
func named(like client.Object, name string) client.Object {
	object := decode(like, []byte("{}"))
	object.SetName(name)
	return object
}

// connection is the controllers' client. Any method that it lacks panics.
type connection struct {
	client.Client
	w *world
}

func (c connection) Get(_ context.Context, key client.ObjectKey, object client.Object, _ ...client.GetOption) error {
	return c.w.request(nil, func() error {
		stored, err := c.w.api.find(named(object, key.Name))
		if err == nil {
			copyInto(object, stored)
		}
		return err
	})
}

func (c connection) List(_ context.Context, objects client.ObjectList, options ...client.ListOption) error {
	var team string
	if selector := (&client.ListOptions{}).ApplyOptions(options).FieldSelector; selector != nil {
		team, _ = selector.RequiresExactMatch(v1alpha1.FieldTeam)
	}
	return c.w.request(nil, func() error {
		items := reflect.ValueOf(objects).Elem().FieldByName("Items")
		for _, object := range list[client.Object](c.w.api.tables[items.Type().Elem().Name()], team) {
			items.Set(reflect.Append(items, reflect.ValueOf(clone(object)).Elem()))
		}
		return nil
	})
}

func (c connection) Create(_ context.Context, object client.Object, _ ...client.CreateOption) error {
	return c.w.request(object, func() error { return c.w.api.create(object) })
}

func (c connection) Patch(_ context.Context, object client.Object, patch client.Patch, _ ...client.PatchOption) error {
	return c.w.request(object, func() error {
		stored, err := c.w.api.find(named(object, object.GetName()))
		if err != nil {
			return err
		}
		patched := decode(object, must(jsonpatch.MergePatch(must(json.Marshal(stored)), must(patch.Data(object)))))
		if err = c.w.api.update(patched, false); err == nil {
			copyInto(object, patched)
		}
		return err
	})
}

func (c connection) Delete(_ context.Context, object client.Object, options ...client.DeleteOption) error {
	like := named(object, object.GetName())
	if given := (&client.DeleteOptions{}).ApplyOptions(options).Preconditions; given != nil {
		if given.UID != nil {
			like.SetUID(*given.UID)
		}
		if given.ResourceVersion != nil {
			like.SetResourceVersion(*given.ResourceVersion)
		}
	}
	return c.w.request(object, func() error { return c.w.api.delete(like) })
}

func (c connection) Status() client.SubResourceWriter { return statusWriter{w: c.w} }

type statusWriter struct {
	client.SubResourceWriter
	w *world
}

func (s statusWriter) Update(_ context.Context, object client.Object, _ ...client.SubResourceUpdateOption) error {
	return s.w.request(object, func() error { return s.w.api.update(object, true) })
}
