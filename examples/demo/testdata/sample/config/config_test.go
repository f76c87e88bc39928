package config

import (
	"path/filepath"
	"testing"
)

func TestSaveAndLoad(t *testing.T) {
	path := filepath.Join(t.TempDir(), "settings.json")
	if err := Save(path, map[string]string{"theme": "dark"}); err != nil {
		t.Fatal(err)
	}
	if settings, err := Load(path); err != nil || settings["theme"] != "dark" {
		t.Errorf("Load = %v, %v", settings, err)
	}
}
