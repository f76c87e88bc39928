package localserver

import (
	"net/http"
	"path"
	"sync"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apiextensions-apiserver/pkg/controller/openapi/builder"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apiserver/pkg/server/mux"
	"k8s.io/kube-openapi/pkg/handler"
	"k8s.io/kube-openapi/pkg/handler3"
	"k8s.io/kube-openapi/pkg/spec3"
	"k8s.io/kube-openapi/pkg/validation/spec"

	"crewctl.dev/crewctl/api/v1alpha1"
)

// lazyOpenAPI builds each document when it is first asked for, which most
// servers never are.
func lazyOpenAPI(definitions []*apiextensionsv1.CustomResourceDefinition) http.Handler {
	routes := http.NewServeMux()
	routes.Handle("/openapi/v2", lazily(func() (http.Handler, error) { return openAPIV2(definitions) }))
	routes.Handle("/", lazily(func() (http.Handler, error) { return openAPIV3(definitions) }))
	return routes
}

func lazily(build func() (http.Handler, error)) http.Handler {
	build = sync.OnceValues(build)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		built, err := build()
		if err != nil {
			writeStatus(w, r, apierrors.NewInternalError(err))
			return
		}
		built.ServeHTTP(w, r)
	})
}

func openAPIV2(definitions []*apiextensionsv1.CustomResourceDefinition) (http.Handler, error) {
	var parts []*spec.Swagger
	for _, definition := range definitions {
		part, err := builder.BuildOpenAPIV2(definition, v1alpha1.GroupVersion.Version, builder.Options{V2: true, IncludeSelectableFields: true})
		if err != nil {
			return nil, err
		}
		part.Definitions = handler.PruneDefaults(part.Definitions)
		parts = append(parts, part)
	}
	merged, err := builder.MergeSpecs(parts[0], parts[1:]...)
	if err != nil {
		return nil, err
	}
	routes := mux.NewPathRecorderMux("openapi-v2")
	handler.NewOpenAPIService(merged).RegisterOpenAPIVersionedService("/openapi/v2", routes)
	return routes, nil
}

func openAPIV3(definitions []*apiextensionsv1.CustomResourceDefinition) (http.Handler, error) {
	var parts []*spec3.OpenAPI
	for _, definition := range definitions {
		part, err := builder.BuildOpenAPIV3(definition, v1alpha1.GroupVersion.Version, builder.Options{IncludeSelectableFields: true})
		if err != nil {
			return nil, err
		}
		parts = append(parts, part)
	}
	merged, err := builder.MergeSpecsV3(parts...)
	if err != nil {
		return nil, err
	}
	service := handler3.NewOpenAPIService()
	service.UpdateGroupVersion(path.Join("apis", v1alpha1.GroupVersion.String()), merged)
	routes := mux.NewPathRecorderMux("openapi-v3")
	return routes, service.RegisterOpenAPIV3VersionedService("/openapi/v3", routes)
}
