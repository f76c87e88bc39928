package localserver_test

import (
	"fmt"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"

	"crewctl.dev/crewctl/internal/localserver"
)

func BenchmarkStartToFirstWrite(b *testing.B) {
	for _, stored := range []int{0, 1000} {
		b.Run(fmt.Sprintf("stored=%d", stored), func(b *testing.B) {
			h := newHome(b)
			server := start(b, h)
			client := tasks(server.Config())
			for i := range stored {
				create(b, client, task(fmt.Sprint("stored-", i), "demo"))
			}
			require.NoError(b, server.Close())
			for i := 0; b.Loop(); i++ {
				server, err := localserver.Start(b.Context(), h)
				require.NoError(b, err)
				create(b, tasks(outside(b, h)), task(fmt.Sprint("new-", i), "demo"))
				require.NoError(b, server.Close())
			}
		})
	}
}

// BenchmarkStatusPatch includes the work of the clients, and of three watchers.
func BenchmarkStatusPatch(b *testing.B) {
	for _, writersPerCore := range []int{0, 4} {
		b.Run(fmt.Sprintf("parallel=%t", writersPerCore > 0), func(b *testing.B) {
			h := newHome(b)
			inside := tasks(start(b, h).Config())
			remote := tasks(outside(b, h))
			for _, client := range []dynamic.ResourceInterface{inside, remote, remote} {
				watcher, err := client.Watch(b.Context(), metav1.ListOptions{FieldSelector: "spec.team=demo"})
				require.NoError(b, err)
				go func() {
					for range watcher.ResultChan() {
					}
				}()
			}
			var writers atomic.Int32
			write := func(next func() bool) {
				name := create(b, inside, task(fmt.Sprint("task-", writers.Add(1)), "demo")).GetName()
				for i := 1; next(); i++ {
					patch := fmt.Appendf(nil, `{"status":{"launches":%d}}`, i)
					_, err := inside.Patch(b.Context(), name, types.MergePatchType, patch, metav1.PatchOptions{}, "status")
					require.NoError(b, err)
				}
			}
			if writersPerCore == 0 {
				write(b.Loop)
				return
			}
			b.SetParallelism(writersPerCore)
			b.ResetTimer()
			b.RunParallel(func(pb *testing.PB) { write(pb.Next) })
		})
	}
}
