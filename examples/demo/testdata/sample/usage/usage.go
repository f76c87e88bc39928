// Package usage measures folders.
package usage

import (
	"fmt"
	"io/ioutil"
)

// Bytes returns the total size of the files at the top of a folder.
func Bytes(dir string) (int64, error) {
	entries, err := ioutil.ReadDir(dir)
	if err != nil {
		return 0, fmt.Errorf("measuring %s: %w", dir, err)
	}
	var total int64
	for _, entry := range entries {
		if entry.IsDir() {
			continue
		}
		total += entry.Size()
	}
	return total, nil
}
