package filestore

import (
	"errors"
	"fmt"
	"io/fs"
	"path"
	"strings"

	"k8s.io/apiserver/pkg/storage"

	"crewctl.dev/crewctl/internal/filestore/disk"
)

// maxFileBytes is above anything that the store writes, and leaves room for a
// file that was indented by hand.
const maxFileBytes = 8 * MaxObjectBytes

func (s *Store) load() error {
	recorded, err := s.files.readHeader()
	if err != nil {
		return err
	}
	revision := max(recorded, firstRevision)
	// A directory that cannot be listed fails the whole load: nobody could tell
	// which objects were missing.
	err = fs.WalkDir(s.files.root.FS(), ".", func(name string, entry fs.DirEntry, err error) error {
		resource, _, nested := strings.Cut(name, "/")
		t := s.tables[resource]
		switch {
		case err != nil:
			return s.files.failure("list", name, err)
		case strings.HasPrefix(entry.Name(), disk.TempPrefix):
			_ = s.files.root.Remove(name) // If it stays, it is only litter.
		case t != nil && entry.Type() == fs.ModeSymlink && !strings.HasSuffix(name, extension):
			return fmt.Errorf("%s is a link, and the store follows none to a directory: put the directory in its place", s.files.path(name))
		case t != nil && nested && isObjectFile(entry):
			revision = max(revision, s.loadObject(t, name))
		}
		return nil
	})
	if err != nil {
		return err
	}
	s.startAt(revision)
	if revision == recorded {
		return nil
	}
	return s.files.writeHeader(revision)
}

// isObjectFile leaves out the hidden files of editors and file managers.
func isObjectFile(entry fs.DirEntry) bool {
	name := entry.Name()
	return !entry.IsDir() && strings.HasSuffix(name, extension) && !strings.HasPrefix(name, ".")
}

// loadObject puts a file in its table, or among the unreadable, and returns its
// revision.
func (s *Store) loadObject(t *table, name string) uint64 {
	key := keyOf(name)
	resource, rest, _ := strings.Cut(key[1:], "/")
	namespace, objectName := path.Split(rest)
	file := Unreadable{Resource: resource, Namespace: strings.TrimSuffix(namespace, "/"), Name: objectName}
	loaded, err := s.readObject(t.parse, name, file.Namespace, file.Name)
	if err != nil {
		file.Path, file.Err = s.files.path(name), err
		s.unreadable[key] = file
		return 0
	}
	loaded.key = key
	t.objects[key] = loaded
	return loaded.revision
}

func (s *Store) readObject(parse Parser, file, namespace, name string) (*version, error) {
	info, err := s.files.root.Stat(file)
	if err != nil {
		return nil, err
	}
	if !info.Mode().IsRegular() {
		return nil, errors.New("it is not a regular file")
	}
	if info.Size() > maxFileBytes {
		return nil, fmt.Errorf("it has %d bytes, and the limit is %d", info.Size(), maxFileBytes)
	}
	data, err := s.files.root.ReadFile(file)
	if err != nil {
		return nil, err
	}
	object, err := parse(data)
	if err != nil {
		return nil, err
	}
	if object.GetNamespace() != namespace || object.GetName() != name {
		return nil, fmt.Errorf("it holds %q, not %q", path.Join(object.GetNamespace(), object.GetName()), path.Join(namespace, name))
	}
	revision, err := storage.APIObjectVersioner{}.ParseResourceVersion(object.GetResourceVersion())
	if err != nil || int64(revision) < 0 {
		return nil, fmt.Errorf("%q is not a resourceVersion", object.GetResourceVersion())
	}
	return &version{revision: max(revision, firstRevision), data: data}, nil
}
