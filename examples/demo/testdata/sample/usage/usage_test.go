package usage

import (
	"io/ioutil"
	"path/filepath"
	"testing"
)

func TestBytes(t *testing.T) {
	dir := t.TempDir()
	if err := ioutil.WriteFile(filepath.Join(dir, "a"), []byte("12345"), 0o600); err != nil {
		t.Fatal(err)
	}
	if _, err := ioutil.TempDir(dir, "folder"); err != nil {
		t.Fatal(err)
	}
	if total, err := Bytes(dir); err != nil || total != 5 {
		t.Errorf("Bytes = %d, %v", total, err)
	}
}
