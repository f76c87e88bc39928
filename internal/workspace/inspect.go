package workspace

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"slices"
	"strings"

	"crewctl.dev/crewctl/internal/secret"
)

// Change is what a piece of work does to its start.
type Change struct {
	// Paths lists what was added, changed or deleted.
	Paths []string
	// Marked lists the files that gained conflict markers.
	Marked []string
	// Leaking lists the files that gained a secret, and Secret names one of the variables.
	Leaking []string
	Secret  string
}

// Inspect reads all that work adds to its parent, in bounded memory.
func (r *Repository) Inspect(work Commit, secrets *secret.Set) (change Change, err error) {
	err = persist(func() error {
		reader, writer := io.Pipe()
		go func() {
			_, err := r.git.stream(nil, writer, "diff-tree", "-r", "-z", "--raw", "--patch", "--unified=0", "--text",
				"--no-renames", "--ignore-submodules=none", work.Parents[0], work.ID)
			writer.CloseWithError(err)
		}()
		defer func() { _ = reader.Close() }()
		change, err = scanDiff(bufio.NewReaderSize(reader, 64<<10), secrets)
		return err
	})
	return change, err
}

// scanDiff reads the raw entries, and then a patch for each in the same order.
func scanDiff(diff *bufio.Reader, secrets *secret.Set) (change Change, err error) {
	var owners []string
	for {
		entry, err := diff.ReadString(0)
		if !strings.HasPrefix(entry, ":") {
			if err != nil && !errors.Is(err, io.EOF) {
				return change, err
			}
			break
		}
		path, err := diff.ReadString(0)
		if err != nil {
			return change, err
		}
		path = strings.TrimSuffix(path, "\x00")
		change.Paths, owners = append(change.Paths, path), append(owners, path)
		// A file that becomes a link, or the reverse, is shown as one patch that deletes and one that adds.
		if strings.HasSuffix(entry, "T\x00") {
			owners = append(owners, path)
		}
	}
	scan := patchScan{change: &change, secrets: secrets, owners: owners}
	for lineStart := true; ; {
		piece, err := diff.ReadSlice('\n')
		scan.take(piece, lineStart)
		if lineStart = err == nil; errors.Is(err, io.EOF) {
			return change, nil
		} else if err != nil && !errors.Is(err, bufio.ErrBufferFull) {
			return change, err
		}
	}
}

type patchScan struct {
	change  *Change
	secrets *secret.Set
	owners  []string

	path           string
	inHunk, adding bool
	// recent is the end of what was added before, in case a secret spans lines or pieces.
	recent []byte
}

func (s *patchScan) take(piece []byte, lineStart bool) {
	if lineStart {
		switch {
		case bytes.HasPrefix(piece, []byte("diff --git ")) && len(s.owners) > 0:
			s.path, s.owners, s.inHunk, s.recent = s.owners[0], s.owners[1:], false, s.recent[:0]
			s.look([]byte(s.path + "\n"))
		case bytes.HasPrefix(piece, []byte("@@")):
			s.inHunk = true
		}
		piece, s.adding = bytes.CutPrefix(piece, []byte("+"))
		if s.adding = s.adding && s.inHunk; s.adding && isMarker(piece) {
			s.note(&s.change.Marked)
		}
	}
	if s.adding {
		s.look(piece)
	}
}

// isMarker leaves out a row of equals signs, which also underlines a heading.
func isMarker(line []byte) bool {
	return slices.ContainsFunc([]string{"<<<<<<< ", "||||||| ", ">>>>>>> "}, func(marker string) bool {
		return bytes.HasPrefix(line, []byte(marker))
	})
}

func (s *patchScan) look(added []byte) {
	if s.secrets.Empty() {
		return
	}
	s.recent = append(s.recent, added...)
	if name, found := s.secrets.In(s.recent); found {
		s.change.Secret = name
		s.note(&s.change.Leaking)
	}
	s.recent = s.recent[:copy(s.recent, s.recent[max(0, len(s.recent)-s.secrets.Longest()):])]
}

func (s *patchScan) note(list *[]string) {
	if n := len(*list); n == 0 || (*list)[n-1] != s.path {
		*list = append(*list, s.path)
	}
}
