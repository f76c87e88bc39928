package localserver

import (
	"net/http"
	"sync"
	"time"
)

// activity knows whether outside clients are using the server, and whether it
// is about to stop.
type activity struct {
	mu       sync.Mutex
	open     int
	last     time.Time
	stopping chan struct{}
	once     sync.Once
}

func (a *activity) track(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		a.add(1)
		defer a.add(-1)
		next.ServeHTTP(w, r)
	})
}

func (a *activity) add(requests int) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.open += requests
	a.last = time.Now()
}

func (a *activity) idleSince() (time.Time, bool) {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.last, a.open == 0
}

func (a *activity) stopIfIdle(quiet time.Duration) bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	idle := a.open == 0 && time.Since(a.last) >= quiet
	if idle {
		a.stop()
	}
	return idle
}

func (a *activity) stop() { a.once.Do(func() { close(a.stopping) }) }
