// Package model is a scripted Anthropic Messages server on loopback, for tests that run the real claude CLI.
//
// The server keeps no conversation state: a Request is read from the history that the CLI sends, so any number
// of CLI processes can share one server.
package model

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
)

// APIKey is the made-up key in ClaudeEnv.
const APIKey = "made-up-key-for-the-scripted-model"

// Server answers model calls with a script.
type Server struct {
	// URL is the value for ANTHROPIC_BASE_URL.
	URL string

	script  func(Request) Reply
	closing chan struct{}
	serial  atomic.Int64

	mu       sync.Mutex
	requests []Request
}

// Start serves script until the test ends. The script is called concurrently, and may block to hold an agent.
// It is called again with the same Turn when the CLI retries.
func Start(t testing.TB, script func(Request) Reply) *Server {
	s := &Server{script: script, closing: make(chan struct{})}
	mux := http.NewServeMux()
	mux.HandleFunc("POST /v1/messages", s.serve)
	server := httptest.NewServer(mux)
	s.URL = server.URL
	t.Cleanup(func() {
		close(s.closing)
		server.CloseClientConnections()
		server.Close()
	})
	return s
}

// Steps is a script that gives one reply a turn, and repeats the last.
func Steps(replies ...Reply) func(Request) Reply {
	return func(r Request) Reply { return replies[min(r.Turn, len(replies)-1)] }
}

// Requests returns the calls so far.
func (s *Server) Requests() []Request {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.requests)
}

// ClaudeEnv is a whole environment for the claude CLI: the test's PATH, a new home, a made-up key and this
// server.
func (s *Server) ClaudeEnv(t testing.TB) []string {
	return []string{
		"PATH=" + os.Getenv("PATH"),
		"HOME=" + t.TempDir(),
		"ANTHROPIC_BASE_URL=" + s.URL,
		"ANTHROPIC_API_KEY=" + APIKey,
		"CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC=1",
	}
}

func (s *Server) serve(w http.ResponseWriter, r *http.Request) {
	var body requestBody
	if err := json.NewDecoder(r.Body).Decode(&body); err != nil {
		HTTPError(http.StatusBadRequest, err.Error()).writeError(w)
		return
	}
	request := body.request()
	s.mu.Lock()
	s.requests = append(s.requests, request)
	s.mu.Unlock()

	switch reply := s.script(request); {
	case reply.Hang:
		select {
		case <-r.Context().Done():
		case <-s.closing:
		}
	case reply.Status != 0:
		reply.writeError(w)
	default:
		reply.writeMessage(w, s.serial.Add(1), body.Model, body.Stream)
	}
}
