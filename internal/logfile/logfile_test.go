package logfile

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func create(t *testing.T, path string) *File {
	t.Helper()
	log, err := Create(path)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = log.Close() })
	return log
}

func numbered(from, size int) []byte {
	var text []byte
	for i := from; len(text) < size; i++ {
		text = fmt.Appendf(text, "%0999d\n", i)
	}
	return text
}

func TestLongLogKeepsItsStartAndEnd(t *testing.T) {
	path := filepath.Join(t.TempDir(), "logs", "a.log")
	log := create(t, path)
	if _, err := os.Stat(filepath.Dir(path)); err == nil {
		t.Error("something was made before the first write")
	}
	output := numbered(0, 3*MaxSize)
	_, _ = log.Write(output)
	stored, err := os.ReadFile(path)
	if err != nil || len(stored) > MaxSize {
		t.Fatalf("%d bytes, %v", len(stored), err)
	}
	gap := gapOf(bytes.NewReader(stored))
	if !bytes.Equal(stored[:keptStart], output[:keptStart]) || !bytes.Equal(stored[gap.end:], output[keptStart+gap.dropped:]) {
		t.Errorf("the file is not the output without the %d bytes that it says were dropped", gap.dropped)
	}
	var copied bytes.Buffer
	if err := Copy(t.Context(), &copied, path, nil); err != nil || !bytes.Equal(copied.Bytes(), stored) {
		t.Errorf("Copy gave %d bytes of %d, %v", copied.Len(), len(stored), err)
	}
}

func TestFollowerMissesNothingWhenTheLogIsShortened(t *testing.T) {
	path := filepath.Join(t.TempDir(), "a.log")
	log := create(t, path)
	var written, followed bytes.Buffer
	err := Copy(t.Context(), &followed, path, func() bool {
		_, _ = io.MultiWriter(log, &written).Write(numbered(written.Len(), 3<<20))
		return written.Len() < 2*MaxSize
	})
	if err != nil || !bytes.Equal(followed.Bytes(), written.Bytes()) {
		t.Errorf("followed %d bytes of %d, %v", followed.Len(), written.Len(), err)
	}
}

func TestFailingDiskDoesNotFailTheWriter(t *testing.T) {
	obstacle := filepath.Join(t.TempDir(), "logs")
	if err := os.WriteFile(obstacle, nil, 0o600); err != nil {
		t.Fatal(err)
	}
	path := filepath.Join(obstacle, "a.log")
	log := create(t, path)
	if n, err := io.WriteString(log, "lost"); n != 4 || err != nil || log.Err() == nil || log.Tail(10) != "lost" {
		t.Errorf("Write = %d, %v; Err = %v; Tail = %q", n, err, log.Err(), log.Tail(10))
	}
	if err := os.Remove(obstacle); err != nil {
		t.Fatal(err)
	}
	_, _ = io.WriteString(log, "kept")
	if stored, _ := os.ReadFile(path); string(stored) != fmt.Sprintf(lostFormat, 4)+"kept" {
		t.Errorf("stored %q", stored)
	}
}

func TestTail(t *testing.T) {
	log := create(t, filepath.Join(t.TempDir(), "a.log"))
	for range 5 {
		_, _ = io.WriteString(log, strings.Repeat("x", MaxTail)+"é€\xff!")
	}
	for n, want := range map[int]string{0: "", 4: "?!", 5: "€?!", 1 << 20: strings.Repeat("x", MaxTail-7) + "é€?!"} {
		if got := log.Tail(n); got != want {
			t.Errorf("Tail(%d) = %q, want %q", n, got, want)
		}
	}
}
