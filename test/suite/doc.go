// Package suite tests the reconcilers and the runner through the API alone, with real git and real processes. It runs
// on the local store and, with the build tag cluster, on a real kube-apiserver.
package suite
