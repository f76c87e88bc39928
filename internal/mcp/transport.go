package mcp

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"sync"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"crewctl.dev/crewctl/internal/text"
)

const (
	// maxRequest is the size of the largest request that is served.
	maxRequest = 1 << 20
	// maxHeld is how much of a line is kept, so that a refusal can carry the id, which some clients write last.
	maxHeld = 16 << 20
)

// lines is the protocol's stdio transport: a message a line. The SDK's own ends the session at the first bad line.
type lines struct {
	in       io.Reader
	incoming chan jsonrpc.Message
	closed   chan struct{}
	close    func()

	writing sync.Mutex
	out     io.Writer
}

func newLines(in io.Reader, out io.Writer) *lines {
	closed := make(chan struct{})
	return &lines{in: in, out: out, incoming: make(chan jsonrpc.Message), closed: closed, close: sync.OnceFunc(func() { close(closed) })}
}

func (l *lines) Connect(context.Context) (sdk.Connection, error) {
	go l.receive()
	return l, nil
}

// receive passes on each good line and answers each bad one, until the input ends.
func (l *lines) receive() {
	defer l.close()
	reader := bufio.NewReader(l.in)
	for {
		line, err := readLine(reader)
		if len(bytes.TrimSpace(line)) > 0 {
			if message, refusal := decode(line); refusal != nil {
				err = errors.Join(err, l.refuse(line, refusal))
			} else {
				select {
				case l.incoming <- message:
				case <-l.closed:
					return
				}
			}
		}
		if err != nil {
			return
		}
	}
}

// readLine reads a whole line, and returns about maxHeld bytes of it at most.
func readLine(reader *bufio.Reader) (line []byte, err error) {
	for more := true; more && err == nil; {
		var part []byte
		if part, more, err = reader.ReadLine(); len(line) < maxHeld {
			line = append(line, part...)
		}
	}
	return line, err
}

func decode(line []byte) (jsonrpc.Message, *jsonrpc.Error) {
	refusal := func(code int64, why string) *jsonrpc.Error {
		return &jsonrpc.Error{Code: code, Message: why + "; nothing was changed"}
	}
	if len(line) > maxRequest {
		return nil, refusal(jsonrpc.CodeInvalidRequest, fmt.Sprintf("the request is over the limit of %d MiB", maxRequest>>20))
	}
	if !json.Valid(line) {
		return nil, refusal(jsonrpc.CodeParseError, "the line is not JSON; send one JSON-RPC message a line")
	}
	message, err := jsonrpc.DecodeMessage(line)
	if err != nil {
		return nil, refusal(jsonrpc.CodeInvalidRequest, "the line is not one JSON-RPC 2.0 message: "+text.Line(err.Error(), 200))
	}
	return message, nil
}

func (l *lines) refuse(line []byte, refusal *jsonrpc.Error) error {
	var request struct{ ID any }
	_ = json.Unmarshal(line, &request)  // An id that cannot be read is null,
	id, _ := jsonrpc.MakeID(request.ID) // and so is one of the wrong type.
	data, err := json.Marshal(map[string]any{"jsonrpc": "2.0", "id": id.Raw(), "error": refusal})
	if err != nil {
		return err
	}
	return l.writeLine(data)
}

func (l *lines) Read(ctx context.Context) (jsonrpc.Message, error) {
	select {
	case message := <-l.incoming:
		return message, nil
	case <-l.closed:
		return nil, io.EOF
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

func (l *lines) Write(_ context.Context, message jsonrpc.Message) error {
	data, err := jsonrpc.EncodeMessage(message)
	if err != nil {
		return err
	}
	return l.writeLine(data)
}

func (l *lines) writeLine(data []byte) error {
	l.writing.Lock()
	defer l.writing.Unlock()
	_, err := l.out.Write(append(data, '\n'))
	return err
}

func (l *lines) Close() error {
	l.close()
	return nil
}

func (l *lines) SessionID() string { return "" }
