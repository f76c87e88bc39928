// Package config keeps settings in a JSON file.
package config

import (
	"encoding/json"
	"io/ioutil"
)

// Load reads the settings in a file.
func Load(path string) (settings map[string]string, err error) {
	data, err := ioutil.ReadFile(path)
	if err != nil {
		return nil, err
	}
	err = json.Unmarshal(data, &settings)
	return settings, err
}

// Save writes settings to a file.
func Save(path string, settings map[string]string) error {
	data, err := json.Marshal(settings)
	if err != nil {
		return err
	}
	return ioutil.WriteFile(path, data, 0o600)
}
