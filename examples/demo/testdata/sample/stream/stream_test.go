package stream

import (
	"strings"
	"testing"
)

func TestHead(t *testing.T) {
	r := strings.NewReader("hello, world")
	if head, err := Head(r, 5); err != nil || string(head) != "hello" || r.Len() != 0 {
		t.Errorf("Head = %q, %v, with %d bytes unread", head, err, r.Len())
	}
}
