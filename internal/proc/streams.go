package proc

import (
	"errors"
	"io"
	"os"
	"os/exec"
	"reflect"
	"sync"
)

// streams connects a program's standard files. os/exec's own copying will not do: its Wait does not report
// the exit while a grandchild holds a pipe open.
type streams struct {
	input     *os.File
	outputs   []*os.File
	childEnds []*os.File
	copying   sync.WaitGroup
}

func connect(cmd *exec.Cmd, spec Spec) (*streams, error) {
	s := &streams{}
	var inErr, outErr, errErr error
	cmd.Stdin, inErr = s.feed(spec.Stdin)
	cmd.Stdout, outErr = s.collect(spec.Stdout)
	if spec.Stderr != nil && reflect.ValueOf(spec.Stderr).Comparable() && spec.Stderr == spec.Stdout {
		cmd.Stderr = cmd.Stdout
	} else {
		cmd.Stderr, errErr = s.collect(spec.Stderr)
	}
	if err := errors.Join(inErr, outErr, errErr); err != nil {
		s.closeChildEnds()
		s.finish()
		return nil, err
	}
	return s, nil
}

func (s *streams) feed(from io.Reader) (io.Reader, error) {
	if _, isFile := from.(*os.File); isFile || from == nil {
		return from, nil
	}
	r, w, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	s.input, s.childEnds = w, append(s.childEnds, r)
	go func() {
		_, _ = io.Copy(w, from) // A program need not read its input.
		_ = w.Close()
	}()
	return r, nil
}

func (s *streams) collect(to io.Writer) (io.Writer, error) {
	if _, isFile := to.(*os.File); isFile || to == nil {
		return to, nil
	}
	r, w, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	s.outputs, s.childEnds = append(s.outputs, r), append(s.childEnds, w)
	s.copying.Go(func() { copyOutput(tolerantWriter{to}, r) })
	return w, nil
}

func (s *streams) closeChildEnds() { closeAll(s.childEnds) }

// finish delivers the output that is still in the pipes, without waiting for anyone who holds them open.
func (s *streams) finish() {
	if s.input != nil {
		_ = s.input.Close()
	}
	for _, output := range s.outputs {
		interruptCopy(output)
	}
	s.copying.Wait()
	closeAll(s.outputs)
}

func closeAll(files []*os.File) {
	for _, file := range files {
		_ = file.Close()
	}
}

// tolerantWriter keeps a pipe drained when its destination fails, so that the program does not block.
type tolerantWriter struct{ to io.Writer }

func (w tolerantWriter) Write(p []byte) (int, error) {
	_, _ = w.to.Write(p)
	return len(p), nil
}
