package localserver

import (
	"context"
	"net"
	"net/http"
	"sync"
)

// idlePipes is enough for every reconciler to keep its connection.
const idlePipes = 64

// pipeListener accepts connections that never leave the process.
type pipeListener struct {
	transport *http.Transport
	accepted  chan net.Conn
	closed    chan struct{}
	once      sync.Once
}

func newPipeListener() *pipeListener {
	l := &pipeListener{accepted: make(chan net.Conn), closed: make(chan struct{})}
	l.transport = &http.Transport{DialContext: l.dial, DisableCompression: true, MaxIdleConnsPerHost: idlePipes}
	return l
}

func (l *pipeListener) dial(ctx context.Context, _, _ string) (net.Conn, error) {
	client, server := net.Pipe()
	select {
	case l.accepted <- server:
		return client, nil
	case <-l.closed:
		return nil, net.ErrClosed
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

func (l *pipeListener) Accept() (net.Conn, error) {
	select {
	case conn := <-l.accepted:
		return conn, nil
	case <-l.closed:
		return nil, net.ErrClosed
	}
}

func (l *pipeListener) Close() error {
	l.once.Do(func() { close(l.closed) })
	return nil
}

func (l *pipeListener) Addr() net.Addr { return &net.UnixAddr{Net: "pipe", Name: "in-process"} }
