// Package stream reads parts of streams.
package stream

import (
	"io"
	"io/ioutil"
)

// Head returns the first n bytes of a stream, and drains the rest.
func Head(r io.Reader, n int64) ([]byte, error) {
	head, err := ioutil.ReadAll(io.LimitReader(r, n))
	if err != nil {
		return nil, err
	}
	_, err = io.Copy(ioutil.Discard, r)
	return head, err
}
