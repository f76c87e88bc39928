// Package keylock is a mutex for each key that is in use.
package keylock

import "sync"

// Locks holds nothing for a key that is free. Its zero value is ready.
type Locks struct{ held sync.Map }

// Lock waits until the key is free, and takes it.
func (l *Locks) Lock(key string) (unlock func()) {
	released := make(chan struct{})
	for {
		other, taken := l.held.LoadOrStore(key, released)
		if !taken {
			return func() {
				l.held.Delete(key)
				close(released)
			}
		}
		<-other.(chan struct{})
	}
}
