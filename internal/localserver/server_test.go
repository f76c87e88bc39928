package localserver_test

import (
	"io/fs"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/controller-runtime/pkg/cache"

	"crewctl.dev/crewctl/api/v1alpha1"
	"crewctl.dev/crewctl/internal/home"
	"crewctl.dev/crewctl/internal/localserver"
)

func TestRequestsNeedTheToken(t *testing.T) {
	h := newHome(t)
	server := start(t, h)
	config := outside(t, h)
	require.Eventually(t, func() bool { _, idle := server.IdleSince(); return idle }, patience, glance)
	idleBefore, _ := server.IdleSince()
	for _, token := range []string{"", "wrong", config.BearerToken + "x"} {
		config := rest.CopyConfig(config)
		config.BearerToken = token
		client, err := rest.HTTPClientFor(config)
		require.NoError(t, err)
		for _, route := range []string{
			"GET /version", "GET /apis", "GET /openapi/v3", "GET /metrics", "GET /debug/pprof/", "GET /apis/crewctl.dev/v1alpha1/teams",
			"GET " + home.ReadyPath, "GET " + home.FaultsPath, "POST " + home.StopPath, "PUT " + home.EnvironmentPath + "/default/demo",
		} {
			method, path, _ := strings.Cut(route, " ")
			request, err := http.NewRequestWithContext(t.Context(), method, config.Host+path, nil)
			require.NoError(t, err)
			response, err := client.Do(request)
			require.NoError(t, err)
			require.NoError(t, response.Body.Close())
			require.Equal(t, http.StatusUnauthorized, response.StatusCode, route)
		}
	}
	idleAfter, _ := server.IdleSince()
	require.Equal(t, idleBefore, idleAfter, "refused requests must not keep the server up")
}

func TestStateIsPrivate(t *testing.T) {
	h := newHome(t)
	create(t, tasks(start(t, h).Config()), task("a", "demo"))
	_, err := h.Kubeconfig()
	require.NoError(t, err)
	require.NoError(t, filepath.Walk(h.Dir, func(path string, info fs.FileInfo, err error) error {
		require.NoError(t, err)
		require.Zero(t, info.Mode().Perm()&0o077, path)
		return nil
	}))
}

func TestOneServerAtATime(t *testing.T) {
	h := newHome(t)
	first := start(t, h)
	_, err := localserver.Start(t.Context(), h)
	require.ErrorIs(t, err, localserver.ErrRunning)
	pid, err := os.ReadFile(filepath.Join(h.Dir, "server.pid"))
	require.NoError(t, err)
	require.Equal(t, strconv.Itoa(os.Getpid())+"\n", string(pid))
	require.NoError(t, first.Close())
	require.NoFileExists(t, filepath.Join(h.Dir, "server.pid"))
}

func TestClientsOutliveRestarts(t *testing.T) {
	h := newHome(t)
	server := start(t, h)
	client := tasks(outside(t, h))
	created := create(t, client, task("a", "demo"))
	kubeconfig, err := h.Kubeconfig()
	require.NoError(t, err)
	first, err := h.Endpoint()
	require.NoError(t, err)
	stillWorks := func(client dynamic.ResourceInterface) {
		got, err := client.Get(t.Context(), "a", metav1.GetOptions{})
		require.NoError(t, err)
		require.Equal(t, created, got)
	}

	require.NoError(t, server.Close())
	server = start(t, h)
	second, err := h.Endpoint()
	require.NoError(t, err)
	require.Equal(t, first, second)
	stillWorks(client)

	require.NoError(t, server.Close())
	squatter, err := net.Listen("tcp", first.Address())
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, squatter.Close()) })
	start(t, h)
	third, err := h.Endpoint()
	require.NoError(t, err)
	require.NotEqual(t, first.Port, third.Port)
	stillWorks(client)
	fromFile, err := clientcmd.BuildConfigFromFlags("", kubeconfig)
	require.NoError(t, err)
	stillWorks(tasks(fromFile))
}

func TestDamagedCredentialsAreReplaced(t *testing.T) {
	h := newHome(t)
	require.NoError(t, os.WriteFile(filepath.Join(h.Dir, "server.json"), []byte("{"), 0o600))
	start(t, h)
	create(t, tasks(outside(t, h)), task("a", "demo"))
}

func TestOnlyOutsideClientsAreActivity(t *testing.T) {
	h := newHome(t)
	server := start(t, h)
	started, idle := server.IdleSince()
	require.True(t, idle)
	inside, err := tasks(server.Config()).Watch(t.Context(), metav1.ListOptions{})
	require.NoError(t, err)
	defer inside.Stop()
	create(t, tasks(server.Config()), task("a", "demo"))
	since, idle := server.IdleSince()
	require.True(t, idle)
	require.Equal(t, started, since)

	watcher, err := tasks(outside(t, h)).Watch(t.Context(), metav1.ListOptions{})
	require.NoError(t, err)
	_, idle = server.IdleSince()
	require.False(t, idle)
	require.False(t, server.StopIfIdle(0))

	ended := time.Now()
	watcher.Stop()
	require.Eventually(t, func() bool { since, idle := server.IdleSince(); return idle && since.After(ended) }, patience, glance)
	require.False(t, server.StopIfIdle(time.Hour))
	require.True(t, server.StopIfIdle(0))
	receive(t, server.StopRequested())
}

func TestCloseEndsWatches(t *testing.T) {
	h := newHome(t)
	server := start(t, h)
	var watchers []watch.Interface
	for _, config := range []*rest.Config{server.Config(), outside(t, h)} {
		watcher, err := tasks(config).Watch(t.Context(), metav1.ListOptions{})
		require.NoError(t, err)
		watchers = append(watchers, watcher)
	}
	require.NoError(t, server.Close())
	for _, watcher := range watchers {
		require.Contains(t, []watch.EventType{"", watch.Error}, receive(t, watcher.ResultChan()).Type)
	}
}

func TestRemovedDirectoryStopsTheServerAndSparesItsSuccessor(t *testing.T) {
	h := newHome(t)
	old := start(t, h)
	require.NoError(t, os.RemoveAll(h.Dir))
	_, err := tasks(old.Config()).Create(t.Context(), task("a", "demo"), metav1.CreateOptions{})
	require.Error(t, err)
	_, err = localserver.Start(t.Context(), h)
	require.ErrorIs(t, err, home.ErrGone)
	require.NoDirExists(t, h.Dir)

	require.NoError(t, h.Prepare())
	start(t, h)
	receive(t, old.StopRequested())
	require.NoError(t, old.Close())
	require.FileExists(t, filepath.Join(h.Dir, "server.pid"))
}

func TestEnvironmentStaysInMemory(t *testing.T) {
	h := newHome(t)
	server := start(t, h)
	env := []string{"KEY=made-up-secret", "BYTES=\xff\n"}
	require.NoError(t, home.HandEnvironment(t.Context(), outside(t, h), "default", "demo", env))
	require.Equal(t, env, server.Environment("default", "demo"))
	require.Nil(t, server.Environment("other", "demo"))
	require.NoError(t, server.Close())
	require.Nil(t, start(t, h).Environment("default", "demo"))
}

func TestUnreadableFileDoesNotStopControllers(t *testing.T) {
	h := newHome(t)
	server := start(t, h)
	create(t, tasks(server.Config()), task("good", "demo"))
	create(t, tasks(server.Config()), task("bad", "demo"))
	require.NoError(t, server.Close())
	path := filepath.Join(h.Dir, "store", "tasks", "default", "bad.json")
	data, err := os.ReadFile(path)
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(path, []byte(strings.Replace(string(data), `"Write bad"`, "7", 1)), 0o600))

	server = start(t, h)
	config := outside(t, h)
	faults, err := home.ReadFaults(t.Context(), config)
	files := faults.Unreadable
	require.NoError(t, err)
	require.Len(t, files, 1)
	require.Contains(t, files[0].Cause, "subject")
	require.Equal(t, home.UnreadableFile{Resource: "tasks", Namespace: "default", Name: "bad", Path: path, Cause: files[0].Cause}, files[0])

	client := tasks(config)
	_, getErr := client.Get(t.Context(), "bad", metav1.GetOptions{})
	_, createErr := client.Create(t.Context(), task("bad", "demo"), metav1.CreateOptions{})
	_, applyErr := client.Apply(t.Context(), "bad", task("bad", "demo"), metav1.ApplyOptions{FieldManager: "test"})
	for _, err := range []error{getErr, createErr, applyErr, client.Delete(t.Context(), "bad", metav1.DeleteOptions{})} {
		require.True(t, apierrors.IsInternalError(err), "%v", err)
		require.ErrorContains(t, err, path)
	}

	scheme := runtime.NewScheme()
	require.NoError(t, v1alpha1.AddToScheme(scheme))
	informers, err := cache.New(server.Config(), cache.Options{Scheme: scheme})
	require.NoError(t, err)
	go informers.Start(t.Context()) //nolint:errcheck // A failure shows in the list.
	require.True(t, informers.WaitForCacheSync(t.Context()))
	var list v1alpha1.TaskList
	require.NoError(t, informers.List(t.Context(), &list))
	require.Len(t, list.Items, 1)
	require.Equal(t, "good", list.Items[0].Name)
}

func TestWatchListOfOneTeam(t *testing.T) {
	client := tasks(start(t, newHome(t)).Config())
	mine := create(t, client, task("mine", "demo"))
	require.Equal(t, map[string]any{"phase": "Pending"}, mine.Object["status"], "a default of the status applies on create")
	create(t, client, task("theirs", "other"))
	watcher, err := client.Watch(t.Context(), metav1.ListOptions{
		FieldSelector: "spec.team=demo", SendInitialEvents: new(true), AllowWatchBookmarks: true,
		ResourceVersionMatch: metav1.ResourceVersionMatchNotOlderThan,
	})
	require.NoError(t, err)
	defer watcher.Stop()
	require.Equal(t, watch.Event{Type: watch.Added, Object: mine}, receive(t, watcher.ResultChan()))
	end := receive(t, watcher.ResultChan())
	require.Equal(t, watch.Bookmark, end.Type)
	require.Equal(t, "true", end.Object.(metav1.Object).GetAnnotations()[metav1.InitialEventsAnnotationKey])

	same, err := client.Patch(t.Context(), "mine", types.MergePatchType, []byte(`{"spec":{"team":"demo"}}`), metav1.PatchOptions{})
	require.NoError(t, err)
	require.Equal(t, mine, same, "a patch that changes nothing is no write")
}

func TestLimitsOfNameAndSize(t *testing.T) {
	h := newHome(t)
	client := tasks(start(t, h).Config())
	create(t, client, task(strings.Repeat("n", 253), "demo"))

	large := task("large", "demo")
	require.NoError(t, unstructured.SetNestedStringSlice(large.Object, []string{strings.Repeat("x", 1<<20)}, "spec", "checks"))
	_, err := client.Create(t.Context(), large, metav1.CreateOptions{})
	require.True(t, apierrors.IsRequestEntityTooLargeError(err), "%v", err)
	require.ErrorContains(t, err, "1 MiB")
}
