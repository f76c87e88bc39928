package localserver_test

import (
	"context"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"

	"crewctl.dev/crewctl/api/v1alpha1"
	"crewctl.dev/crewctl/internal/home"
	"crewctl.dev/crewctl/internal/localserver"
)

const (
	patience = 30 * time.Second
	glance   = 2 * time.Millisecond
)

func newHome(t testing.TB) home.Home {
	h := home.Home{Dir: filepath.Join(t.TempDir(), ".crewctl")}
	require.NoError(t, h.Prepare())
	return h
}

func start(t testing.TB, h home.Home) *localserver.Server {
	server, err := localserver.Start(t.Context(), h)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, server.Close()) })
	return server
}

// outside reaches a running server over its port.
func outside(t testing.TB, h home.Home) *rest.Config {
	config, err := h.Connect(t.Context())
	require.NoError(t, err)
	return config
}

func tasks(config *rest.Config) dynamic.ResourceInterface {
	return dynamic.NewForConfigOrDie(config).Resource(v1alpha1.GroupVersion.WithResource("tasks")).Namespace("default")
}

func task(name, team string) *unstructured.Unstructured {
	return &unstructured.Unstructured{Object: map[string]any{
		"apiVersion": v1alpha1.GroupVersion.String(),
		"kind":       "Task",
		"metadata":   map[string]any{"name": name},
		"spec":       map[string]any{"team": team, "subject": "Write " + name},
	}}
}

func create(t testing.TB, client dynamic.ResourceInterface, object *unstructured.Unstructured) *unstructured.Unstructured {
	created, err := client.Create(t.Context(), object, metav1.CreateOptions{})
	require.NoError(t, err)
	return created
}

func receive[T any](t testing.TB, from <-chan T) T {
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	select {
	case value := <-from:
		return value
	case <-ctx.Done():
		panic("nothing arrived in " + t.Name())
	}
}
