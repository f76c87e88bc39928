package disk

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"
)

// LockName is the lock file in a store's directory.
const LockName = "lock"

// ErrLocked means that another process has the store open.
var ErrLocked = errors.New("another process has the store open")

// Lock takes the lock of the store in dir. The system releases it if the
// process dies.
func Lock(dir string) (*flock.Flock, error) {
	lock := flock.New(filepath.Join(dir, LockName))
	for {
		if taken, err := lock.TryLock(); taken || err != nil {
			return lock, err
		}
		// Locked holds a shared lock for an instant, which is no rival.
		if locked, err := Locked(dir); err != nil {
			return nil, err
		} else if locked {
			return nil, ErrLocked
		}
		time.Sleep(time.Millisecond)
	}
}

// Locked reports whether a live process has the store in dir open. It creates
// nothing.
func Locked(dir string) (bool, error) {
	probe := flock.New(filepath.Join(dir, LockName), flock.SetFlag(os.O_RDONLY))
	free, err := probe.TryRLock()
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	} else if err != nil {
		return false, err
	}
	return !free, probe.Unlock()
}
