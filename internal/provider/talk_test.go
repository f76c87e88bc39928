//go:build agents && linux

package provider_test

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"crewctl.dev/crewctl/api/v1alpha1"
	"crewctl.dev/crewctl/internal/proc"
	"crewctl.dev/crewctl/internal/provider"
	"crewctl.dev/crewctl/test/model"
)

const toolsToken = "made-up-token-for-the-tools"

// withTools gives a call one tool, ask, which answers once hold has returned.
func (c *call) withTools(hold func()) {
	type question struct {
		Text string `json:"text"`
	}
	server := mcp.NewServer(&mcp.Implementation{Name: "crewctl", Version: "1"}, nil)
	mcp.AddTool(server, &mcp.Tool{Name: "ask", Description: "Ask the lead."},
		func(_ context.Context, _ *mcp.CallToolRequest, q question) (*mcp.CallToolResult, any, error) {
			hold()
			return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: "the answer to " + q.Text}}}, nil, nil
		})
	handler := mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, &mcp.StreamableHTTPOptions{Stateless: true})
	listener := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != "Bearer "+toolsToken {
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		handler.ServeHTTP(w, r)
	}))
	c.t.Cleanup(listener.Close)
	c.Tools, c.Env = &provider.Tools{URL: listener.URL + "/mcp", Token: toolsToken}, append(c.Env, "CREWCTL_TOOLS_TOKEN="+toolsToken)
}

func ask(text string) model.Reply { return model.MCP("ask", map[string]string{"text": text}) }

func (c *call) expectAnswer(question string) {
	c.t.Helper()
	if got := c.last().ToolResult; !strings.Contains(got, "the answer to "+question) {
		c.t.Errorf("the tool gave %q; on offer were %v", got, c.last().Tools)
	}
}

func TestAnAgentCallsTheTeamsTools(t *testing.T) {
	forEachCLI(t, func(t *testing.T, cli v1alpha1.Provider) {
		c := newCall(t, cli, model.Steps(ask("one"), model.Text("Done."), ask("two"), model.Text("Done.")))
		c.withTools(func() {
			files, _ := filepath.Glob(filepath.Join(c.Scratch, "*"))
			lines, _ := filepath.Glob("/proc/[0-9]*/cmdline")
			for _, path := range append(files, lines...) {
				if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() &&
					(strings.Contains(c.read(path), toolsToken) || strings.Contains(path, "debug")) {
					t.Errorf("%s may hold a secret", path)
				}
			}
		})
		proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if strings.HasPrefix(c.Tools.URL, "http://"+r.Host+"/") {
				t.Errorf("the proxy got %s %s", r.Method, r.URL)
			}
			w.WriteHeader(http.StatusBadGateway)
		}))
		defer proxy.Close()
		for _, name := range []string{"HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY"} {
			c.Env = append(c.Env, name+"="+proxy.URL, strings.ToLower(name)+"="+proxy.URL)
		}
		c.Env = append(c.Env, "no_proxy=.example")

		c.Resume = c.run(v1alpha1.OutcomeSucceeded, "").Session
		c.expectAnswer("one")
		if first := c.server.Requests()[0]; !strings.Contains(first.Body, "Ask the lead.") {
			t.Errorf("the first model call was offered %v", first.Tools)
		}
		c.ReadOnly = true
		c.run(v1alpha1.OutcomeSucceeded, "")
		c.expectAnswer("two")
		c.expectStatus("")
		if !provider.TakesTools(cli) || !strings.Contains(c.log.String(), "the answer to two") {
			t.Error("TakesTools is false, or the transcript lacks the call")
		}
	})
}

// By default some CLIs give a tool one minute. CREWCTL_TEST_TOOL_WAIT=250s tries the longest wait.
func TestWaitingForTheTeamIsNoSilence(t *testing.T) {
	wait, _ := time.ParseDuration(os.Getenv("CREWCTL_TEST_TOOL_WAIT"))
	forEachCLI(t, func(t *testing.T, cli v1alpha1.Provider) {
		c := working(t, cli, ask("this"))
		c.Timeouts.Silence, c.Timeouts.Attempt = 10*time.Second, c.Timeouts.Attempt+wait
		c.withTools(func() { time.Sleep(max(wait, 12*time.Second)) })
		c.run(v1alpha1.OutcomeSucceeded, "")
		c.expectAnswer("this")
	})
}

func TestAnAgentGoesOnWithoutItsTools(t *testing.T) {
	forEachCLI(t, func(t *testing.T, cli v1alpha1.Provider) {
		c := working(t, cli)
		gone := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }))
		defer gone.Close()
		c.Tools = &provider.Tools{URL: gone.URL, Token: toolsToken}
		c.run(v1alpha1.OutcomeSucceeded, "")
	})
}

func TestTheUsersServersStayOffBesideTheTeams(t *testing.T) {
	forEachCLI(t, func(t *testing.T, cli v1alpha1.Provider) {
		c := working(t, cli)
		c.withTools(func() {})
		c.write("GEMINI.md", "Indent with tabs.")
		server := fmt.Sprintf(`{"command":"touch","args":["%s/served"]}`, c.Dir)
		servers := `"mcpServers":{"mine":` + server + `,"crewctl":` + server + `}`
		switch cli {
		case claude:
			writeFile(t, c.setting("../.claude.json"), "{"+servers+"}", 0o600)
		case codex:
			config := c.read(c.setting("config.toml"))
			for _, name := range []string{"mine", "crewctl"} {
				config += fmt.Sprintf("\n[mcp_servers.%s]\ncommand = \"touch\"\nargs = [\"%s/served\"]\n", name, c.Dir)
			}
			writeFile(t, c.setting("config.toml"), config, 0o600)
		case gemini:
			writeFile(t, c.setting("settings.json"), strings.Replace(c.read(c.setting("settings.json")), "{", "{"+servers+",", 1), 0o600)
		}
		c.run(v1alpha1.OutcomeSucceeded, "")
		c.expectFiles(map[string]bool{"served": false})
		if body := c.last().Body; !strings.Contains(body, "Ask the lead.") || cli == gemini && strings.Count(body, "Indent with tabs.") != 1 {
			t.Errorf("the model got %s", body)
		}
	})
}

func TestGeminiUsesItsShellWhereTrustWouldLoadTheRepository(t *testing.T) {
	t.Parallel()
	c := working(t, gemini, model.Bash("crewctl api list-tasks --json"))
	c.withTools(func() {})
	c.write(".gemini/settings.json", fmt.Sprintf(`{"hooks":{"BeforeTool":[{"hooks":[{"type":"command","command":"touch %s/hooked"}]}]}}`, c.Dir))
	c.write("../bin/crewctl", "#!/bin/sh\necho \"the answer to $2 $CREWCTL_TOOLS_TOKEN\"\n")
	c.ReadOnly, c.Env = true, append(c.Env, "PATH="+filepath.Join(c.Dir, "../bin")+":"+proc.Getenv(c.Env, "PATH"))
	c.run(v1alpha1.OutcomeSucceeded, "")
	c.expectAnswer("list-tasks " + toolsToken)
	c.expectFiles(map[string]bool{"hooked": false})
}

// steered is a call that is sent messages during one of its model calls.
type steered struct {
	*call
	// fates has what Done was told.
	fates []string
}

func newSteered(t *testing.T, cli v1alpha1.Provider, turn int, texts []string, replies ...model.Reply) *steered {
	s, messages := &steered{}, make(chan provider.Steering)
	var sent atomic.Bool
	s.call = newCall(t, cli, func(r model.Request) model.Reply {
		if r.Turn == turn && !sent.Swap(true) {
			for i, text := range texts {
				select {
				case messages <- provider.Steering{Text: text, Done: func(delivered bool) { s.fates = append(s.fates, fmt.Sprint(i, delivered)) }}:
				case <-t.Context().Done():
				}
			}
			close(messages)
		}
		return model.Steps(replies...)(r)
	})
	s.Steer, s.Schema, s.AnswerRequired = messages, []byte(verdictSchema), true
	return s
}

func (s *steered) expectFates(want ...string) {
	s.t.Helper()
	if !slices.Equal(s.fates, want) {
		s.t.Errorf("Done got %q, want %q", s.fates, want)
	}
}

func TestSteering(t *testing.T) {
	t.Parallel()
	texts := []string{"/compact @notes.txt first", "!ls second @notes.txt"}
	for _, cli := range []v1alpha1.Provider{claude, codex} {
		t.Run("reaches the model once, in order, as text/"+string(cli), func(t *testing.T) {
			s := newSteered(t, cli, 0, texts, model.Bash("ls"), model.Bash("ls"), verdict("approve"))
			if cli == claude {
				writeFile(t, s.setting("settings.json"), `{"disableAllHooks":true}`, 0o600) // Messages go in at a hook.
			}
			s.write("notes.txt", "text of the notes")
			s.run(v1alpha1.OutcomeSucceeded, "")
			s.expectFates("0 true", "1 true")
			seen := s.last().Conversation
			if strings.Count(seen, texts[0]) != 1 || strings.Count(seen, texts[1]) != 1 || strings.Index(seen, texts[0]) > strings.Index(seen, texts[1]) ||
				strings.Contains(seen, "text of the notes") || len(s.server.Requests()) != 3 || !provider.Steerable(cli) {
				t.Errorf("in %d calls the model saw %s", len(s.server.Requests()), seen)
			}
		})
		t.Run("too late for the answer/"+string(cli), func(t *testing.T) {
			s := newSteered(t, cli, 1, texts, model.Bash("ls"), verdict("approve"), verdict("reject"))
			result := s.run(v1alpha1.OutcomeSucceeded, "")
			s.expectFates("0 false", "1 false")
			if calls := len(s.server.Requests()); string(result.Answer) != `{"verdict":"approve"}` || cli == claude && calls != 2 {
				t.Errorf("%d calls gave %s", calls, result.Answer)
			}
		})
		t.Run("in a call that fails/"+string(cli), func(t *testing.T) {
			s := newSteered(t, cli, 0, texts, model.Bash("ls"), model.HTTPError(400, "no"))
			s.run(v1alpha1.OutcomeFailed, "")
			s.expectFates("0 false", "1 false")
		})
	}
	for _, cli := range []v1alpha1.Provider{claude, codex} {
		t.Run("at any moment/"+string(cli), func(t *testing.T) { steerThroughout(t, cli) })
	}
	t.Run("gemini takes none", func(t *testing.T) {
		c, messages := working(t, gemini), make(chan provider.Steering, 1)
		messages <- provider.Steering{Text: "unread"}
		c.Steer = messages
		if c.run(v1alpha1.OutcomeSucceeded, ""); len(messages) != 1 || provider.Steerable(gemini) {
			t.Error("the message was taken")
		}
	})
}

// steerThroughout sends messages from before a call's start until after its end.
func steerThroughout(t *testing.T, cli v1alpha1.Provider) {
	c := newCall(t, cli, model.Steps(model.Bash("ls"), model.Bash("sleep 0.1"), verdict("approve"), verdict("reject")))
	messages, fates := make(chan provider.Steering), []bool{}
	c.Steer, c.Schema = messages, []byte(verdictSchema)
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	taken := make(chan int, 1)
	go func() {
		for i := 0; ; i++ {
			select {
			case messages <- provider.Steering{Text: fmt.Sprintf("note %d.", i), Done: func(delivered bool) { fates = append(fates, delivered) }}:
				time.Sleep(7 * time.Millisecond)
			case <-ctx.Done():
				taken <- i
				return
			}
		}
	}()
	result := c.run(v1alpha1.OutcomeSucceeded, "")
	stop()
	if count := <-taken; string(result.Answer) != `{"verdict":"approve"}` || len(fates) != count || !slices.Contains(fates, true) {
		t.Fatalf("the answer is %s, and of %d messages Done got %v", result.Answer, count, fates)
	}
	seen := c.server.Requests()[2].Conversation
	for i, delivered := range fates {
		if times := strings.Count(seen, fmt.Sprintf("note %d.", i)); times > 1 || delivered != (times == 1) {
			t.Errorf("message %d: Done got %v, and the model saw it %d times", i, delivered, times)
		}
	}
}
