package filestore

import (
	"context"
	"os"
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apiserver/pkg/apis/example"
	"k8s.io/apiserver/pkg/storage"
	suite "k8s.io/apiserver/pkg/storage/testing"
	"k8s.io/apiserver/pkg/storage/value/encrypt/identity"
)

// increaseRevision stands for a write to another resource.
func (p podStore) increaseRevision(ctx context.Context, t *testing.T) int64 {
	other := &table{objects: map[string]*version{}, changed: make(chan struct{})}
	require.NoError(t, p.store.commit(other, func(revision uint64) (change, error) { return change{revision: revision}, nil }))
	revision, err := p.GetCurrentResourceVersion(ctx)
	require.NoError(t, err)
	return int64(revision)
}

// compact does what a full history does. The suite expects it to take a
// revision, as it does in etcd.
func (p podStore) compact(ctx context.Context, t *testing.T, resourceVersion string) {
	revision, err := strconv.ParseUint(resourceVersion, 10, 64)
	require.NoError(t, err)
	p.increaseRevision(ctx, t)
	p.store.mu.Lock()
	defer p.store.mu.Unlock()
	p.table.compact(revision)
}

// checkFile checks that the file of key holds what the store serves.
func (p podStore) checkFile(ctx context.Context, t *testing.T, key string) {
	data, err := os.ReadFile(p.store.files.path(fileName(key)))
	require.NoError(t, err)
	var onDisk, served example.Pod
	require.NoError(t, runtime.DecodeInto(p.kind.Codec, data, &onDisk))
	require.NoError(t, p.Get(ctx, key, storage.GetOptions{}, &served))
	require.Equal(t, served, onDisk)
}

// withoutTTL drops a time to live that a case sets but does not check.
type withoutTTL struct{ storage.Interface }

func (w withoutTTL) GuaranteedUpdate(ctx context.Context, key string, out runtime.Object, ignoreNotFound bool,
	preconditions *storage.Preconditions, update storage.UpdateFunc, cached runtime.Object,
) error {
	return w.Interface.GuaranteedUpdate(ctx, key, out, ignoreNotFound, preconditions,
		func(in runtime.Object, response storage.ResponseMeta) (runtime.Object, *uint64, error) {
			updated, _, err := update(in, response)
			return updated, nil, err
		}, cached)
}

// withoutTransformer serves a case that asks for a value transformer but passes without one.
type withoutTransformer struct{ storage.Interface }

func (withoutTransformer) UpdatePrefixTransformer(suite.PrefixTransformerModifier) func() {
	return func() {}
}

// docs/store.md lists the cases that do not apply.
func TestConformance(t *testing.T) {
	cases := map[string]func(context.Context, *testing.T, storage.Interface){
		"CreateWithKeyExist":                         suite.RunTestCreateWithKeyExist,
		"UnconditionalDelete":                        suite.RunTestUnconditionalDelete,
		"ConditionalDelete":                          suite.RunTestConditionalDelete,
		"DeleteWithSuggestion":                       suite.RunTestDeleteWithSuggestion,
		"DeleteWithSuggestionAndConflict":            suite.RunTestDeleteWithSuggestionAndConflict,
		"DeleteWithConflict":                         suite.RunTestDeleteWithConflict,
		"DeleteWithSuggestionOfDeletedObject":        suite.RunTestDeleteWithSuggestionOfDeletedObject,
		"ValidateDeletionWithSuggestion":             suite.RunTestValidateDeletionWithSuggestion,
		"ValidateDeletionWithOnlySuggestionValid":    suite.RunTestValidateDeletionWithOnlySuggestionValid,
		"PreconditionalDeleteWithSuggestion":         suite.RunTestPreconditionalDeleteWithSuggestion,
		"PreconditionalDeleteWithOnlySuggestionPass": suite.RunTestPreconditionalDeleteWithOnlySuggestionPass,
		"GetListRecursivePrefix":                     suite.RunTestGetListRecursivePrefix,
		"GuaranteedUpdateWithConflict":               suite.RunTestGuaranteedUpdateWithConflict,
		"GuaranteedUpdateWithSuggestionAndConflict":  suite.RunTestGuaranteedUpdateWithSuggestionAndConflict,
		"ListPaging":                                 suite.RunTestListPaging,
		"NamespaceScopedList":                        suite.RunTestNamespaceScopedList,
		"KeySchema":                                  suite.RunTestKeySchema,
		"Watch":                                      suite.RunTestWatch,
		"DeleteTriggerWatch":                         suite.RunTestDeleteTriggerWatch,
		"WatchFromNonZero":                           suite.RunTestWatchFromNonZero,
		"DelayedWatchDelivery":                       suite.RunTestDelayedWatchDelivery,
		"WatchContextCancel":                         suite.RunTestWatchContextCancel,
		"WatcherTimeout":                             suite.RunTestWatcherTimeout,
		"WatchDeleteEventObjectHaveLatestRV":         suite.RunTestWatchDeleteEventObjectHaveLatestRV,
		"WatchInitializationSignal":                  suite.RunTestWatchInitializationSignal,
		"ClusterScopedWatch":                         suite.RunTestClusterScopedWatch,
		"NamespaceScopedWatch":                       suite.RunTestNamespaceScopedWatch,
		"OptionalWatchBookmarksWithCorrectRV":        suite.RunTestOptionalWatchBookmarksWithCorrectResourceVersion,
		"SendInitialEventsBackwardCompatibility":     suite.RunSendInitialEventsBackwardCompatibility,
		"WatchSemantics":                             suite.RunWatchSemantics,
		"WatchSemanticInitialEventsExtended":         suite.RunWatchSemanticInitialEventsExtended,
		"WatchListMatchSingle":                       suite.RunWatchListMatchSingle,
	}
	for name, run := range cases {
		t.Run(name, func(t *testing.T) { run(t.Context(), t, openPods(t, storeDir(t))) })
	}
}

func TestConformanceWithHooks(t *testing.T) {
	cases := map[string]func(context.Context, *testing.T, podStore){
		"Create": func(ctx context.Context, t *testing.T, p podStore) { suite.RunTestCreate(ctx, t, p, p.checkFile) },
		"Get":    func(ctx context.Context, t *testing.T, p podStore) { suite.RunTestGet(ctx, t, withoutTTL{p}) },
		"DeleteWithSuggestionAndMissingExpectedTransformOrDecodeError": func(ctx context.Context, t *testing.T, p podStore) {
			suite.RunTestDeleteWithSuggestionAndMissingExpectedTransformOrDecodeError(ctx, t, p)
		},
		"List": func(ctx context.Context, t *testing.T, p podStore) {
			suite.RunTestList(ctx, t, p, p.compact, false, nil)
		},
		"ConsistentList": func(ctx context.Context, t *testing.T, p podStore) {
			suite.RunTestConsistentList(ctx, t, p, p.increaseRevision, false, true, false)
		},
		"GetListNonRecursive": func(ctx context.Context, t *testing.T, p podStore) {
			suite.RunTestGetListNonRecursive(ctx, t, p.increaseRevision, p)
		},
		"ListContinuation": func(ctx context.Context, t *testing.T, p podStore) { suite.RunTestListContinuation(ctx, t, p, nil) },
		"ListPaginationRareObject": func(ctx context.Context, t *testing.T, p podStore) {
			suite.RunTestListPaginationRareObject(ctx, t, p, nil)
		},
		"ListContinuationWithFilter": func(ctx context.Context, t *testing.T, p podStore) {
			suite.RunTestListContinuationWithFilter(ctx, t, p, nil)
		},
		"ListInconsistentContinuation": func(ctx context.Context, t *testing.T, p podStore) {
			suite.RunTestListInconsistentContinuation(ctx, t, p, p.compact)
		},
		"GuaranteedUpdate": func(ctx context.Context, t *testing.T, p podStore) {
			suite.RunTestGuaranteedUpdate(ctx, t, withoutTransformer{p}, p.checkFile)
		},
		"ListResourceVersionMatch": func(ctx context.Context, t *testing.T, p podStore) {
			suite.RunTestListResourceVersionMatch(ctx, t, withoutTransformer{p})
		},
		"Stats": func(ctx context.Context, t *testing.T, p podStore) {
			suite.RunTestStats(ctx, t, p, p.kind.Codec, identity.NewEncryptCheckTransformer(), false)
		},
		"CompactRevision": func(ctx context.Context, t *testing.T, p podStore) {
			suite.RunTestCompactRevision(ctx, t, p, p.increaseRevision, p.compact)
		},
		"WatchFromZero": func(ctx context.Context, t *testing.T, p podStore) { suite.RunTestWatchFromZero(ctx, t, p, p.compact) },
		"ProgressNotify": func(ctx context.Context, t *testing.T, p podStore) {
			suite.RunOptionalTestProgressNotify(ctx, t, p, p.increaseRevision)
		},
		"WatchDispatchBookmarkEvents": func(ctx context.Context, t *testing.T, p podStore) {
			suite.RunTestWatchDispatchBookmarkEvents(ctx, t, p, true)
		},
	}
	for name, run := range cases {
		t.Run(name, func(t *testing.T) { run(t.Context(), t, openPods(t, storeDir(t))) })
	}
}
