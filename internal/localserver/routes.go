package localserver

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"sync"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apiextensions-apiserver/pkg/apiserver"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apiserver/pkg/endpoints/handlers/responsewriters"

	"crewctl.dev/crewctl/internal/home"
)

// maxEnvironmentBytes is more than any system lets a process be started with.
const maxEnvironmentBytes = 16 << 20

func (s *Server) routes(api *api) http.Handler {
	mux := http.NewServeMux()
	mux.Handle("/", api.handler())
	mux.Handle("/openapi/", lazyOpenAPI(api.definitions))
	mux.HandleFunc("GET /api/v1/namespaces/{name}", serveNamespace)
	mux.HandleFunc("GET "+home.ReadyPath, s.serveReady)
	mux.HandleFunc("GET "+home.FaultsPath, s.serveFaults)
	mux.HandleFunc("PUT "+home.EnvironmentPath+"/{namespace}/{team}", s.environments.receive)
	mux.HandleFunc("POST "+home.StopPath, func(http.ResponseWriter, *http.Request) { s.activity.stop() })
	return mux
}

func writeStatus(w http.ResponseWriter, r *http.Request, err error) {
	responsewriters.ErrorNegotiated(err, apiserver.Codecs, schema.GroupVersion{Version: "v1"}, w, r)
}

// serveNamespace says that every namespace exists. Otherwise kubectl would blame
// a missing object on its namespace.
func serveNamespace(w http.ResponseWriter, r *http.Request) {
	responsewriters.WriteRawJSON(http.StatusOK, corev1.Namespace{
		TypeMeta:   metav1.TypeMeta{APIVersion: "v1", Kind: "Namespace"},
		ObjectMeta: metav1.ObjectMeta{Name: r.PathValue("name")},
		Status:     corev1.NamespaceStatus{Phase: corev1.NamespaceActive},
	}, w)
}

func (s *Server) serveReady(w http.ResponseWriter, _ *http.Request) {
	select {
	case <-s.StopRequested():
		http.Error(w, "the server is stopping", http.StatusServiceUnavailable)
	default:
		w.WriteHeader(http.StatusOK)
	}
}

func (s *Server) serveFaults(w http.ResponseWriter, _ *http.Request) {
	var faults home.Faults
	for _, file := range s.Unreadable() {
		faults.Unreadable = append(faults.Unreadable, home.UnreadableFile{
			Resource: file.Resource, Namespace: file.Namespace, Name: file.Name, Path: file.Path, Cause: file.Err.Error(),
		})
	}
	if err := s.store.WriteFault(); err != nil {
		faults.Unwritable = err.Error()
	}
	responsewriters.WriteRawJSON(http.StatusOK, faults, w)
}

// environments holds what clients handed over for their teams. It often has
// secrets, so it is never written down or served.
type environments struct{ byTeam sync.Map }

func (e *environments) receive(w http.ResponseWriter, r *http.Request) {
	var entries home.Environment
	if err := json.NewDecoder(http.MaxBytesReader(w, r.Body, maxEnvironmentBytes)).Decode(&entries); err != nil {
		writeStatus(w, r, apierrors.NewBadRequest(fmt.Sprintf("read the environment: %v", err)))
		return
	}
	env := make([]string, len(entries))
	for i, entry := range entries {
		env[i] = string(entry)
	}
	e.byTeam.Store(types.NamespacedName{Namespace: r.PathValue("namespace"), Name: r.PathValue("team")}, env)
}

func (e *environments) get(namespace, team string) []string {
	env, ok := e.byTeam.Load(types.NamespacedName{Namespace: namespace, Name: team})
	if !ok {
		return nil
	}
	return slices.Clone(env.([]string))
}
