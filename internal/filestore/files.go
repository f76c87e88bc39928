package filestore

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"
	"sync"

	"crewctl.dev/crewctl/internal/filestore/disk"
)

const (
	formatVersion = 1
	headerName    = "store.json"
	// firstRevision is that of an empty store. To clients, 0 means "any".
	firstRevision = 1
	// revisionBlock is how many revisions one write of the header reserves.
	revisionBlock = 10_000

	extension = ".json"
	// File systems allow 255 bytes in a name. A longer one is cut here, and its
	// first part names a directory, marked with a character that no name has.
	maxStem      = 255 - len(extension)
	continuation = "%"
)

// header is the content of store.json.
type header struct {
	Format int `json:"format"`
	// Revision is not less than any that was given out, including those of
	// deletions, which leave no file to say so.
	Revision uint64 `json:"revision"`
}

// files is the store's directory. Going through one handle means that a removed
// directory is never recreated, and that its successor is never touched.
type files struct {
	root *os.Root
	// durableDirs holds the directories whose own entries have been synced.
	durableDirs sync.Map
}

// fileName is where the object at /<resource>/<namespace>/<name> is kept.
func fileName(key string) string {
	dir, name := path.Split(strings.TrimPrefix(key, "/"))
	if len(name) > maxStem {
		name = name[:maxStem] + continuation + "/" + name[maxStem:]
	}
	return filepath.Clean(dir + name + extension)
}

// keyOf is the inverse of fileName, for a name written with slashes.
func keyOf(name string) string {
	return "/" + strings.Replace(strings.TrimSuffix(name, extension), continuation+"/", "", 1)
}

func (f *files) path(name string) string { return filepath.Join(f.root.Name(), name) }

func (f *files) write(key string, data []byte) error {
	name := fileName(key)
	err := f.makeDir(filepath.Dir(name))
	if err == nil {
		err = disk.Replace(f.root, name, data)
	}
	if errors.Is(err, fs.ErrNotExist) {
		f.durableDirs.Clear() // Someone removed a directory: the next write makes it again.
	}
	return f.failure("write", name, err)
}

func (f *files) remove(key string) error {
	name := fileName(key)
	return f.failure("remove", name, disk.Remove(f.root, name))
}

func (f *files) makeDir(dir string) error {
	if _, known := f.durableDirs.Load(dir); known || dir == "." {
		return nil
	}
	parent := filepath.Dir(dir)
	if err := f.makeDir(parent); err != nil {
		return err
	}
	if err := f.root.Mkdir(dir, 0o700); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	if err := disk.SyncDir(f.root, parent); err != nil {
		return err
	}
	f.durableDirs.Store(dir, struct{}{})
	return nil
}

// failure names the object's file in place of the temporary one.
func (f *files) failure(verb, name string, err error) error {
	if err == nil {
		return nil
	}
	if cause, ok := errors.AsType[*fs.PathError](err); ok {
		err = cause.Err
	}
	return &fs.PathError{Op: verb, Path: f.path(name), Err: err}
}

func (f *files) writeHeader(revision uint64) error {
	data, err := json.Marshal(header{Format: formatVersion, Revision: revision})
	if err != nil {
		return err
	}
	return f.failure("write", headerName, disk.Replace(f.root, headerName, append(data, '\n')))
}

// readHeader returns the recorded revision, which is 0 if there is no header.
func (f *files) readHeader() (uint64, error) {
	data, err := f.root.ReadFile(headerName)
	if errors.Is(err, fs.ErrNotExist) {
		return 0, nil
	} else if err != nil {
		return 0, f.failure("read", headerName, err)
	}
	var h header
	err = json.Unmarshal(data, &h)
	switch {
	case h.Format > formatVersion:
		return 0, fmt.Errorf("%s says format %d, and this crewctl reads format %d: upgrade crewctl",
			f.path(headerName), h.Format, formatVersion)
	case err != nil || h.Format != formatVersion:
		return 0, fmt.Errorf("%s names no known format: restore it, or remove it to have it rebuilt as format %d",
			f.path(headerName), formatVersion)
	}
	return h.Revision, nil
}
