package mcp

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"strings"
	"sync"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"crewctl.dev/crewctl/internal/text"
)

// Wait says which team to follow, and for how long.
type Wait struct {
	// Team is empty for the one that the caller most likely means.
	Team  string
	Limit time.Duration
	// IgnoreQuestions goes on waiting while a question for a person is open.
	IgnoreQuestions bool
}

type waitInput struct {
	Team            string `json:"team,omitempty" jsonschema:"By default this session's live team, or else any live one, or else the newest."`
	Seconds         int    `json:"seconds,omitempty" jsonschema:"The longest to wait: 50 by default, and at most 3600."`
	IgnoreQuestions bool   `json:"ignore_questions,omitempty" jsonschema:"Go on waiting while a question is open."`
}

// pulse is how often a wait shows that it is alive, for clients that give up on a silent call.
const pulse = 15 * time.Second

func (t tools) wait(ctx context.Context, request *sdk.CallToolRequest, in waitInput) (string, error) {
	if most := int(maxWait.Seconds()); in.Seconds < 0 || in.Seconds > most {
		return "", fmt.Errorf("seconds must be from 1 to %d", most)
	}
	steps := &progress{recent: tail{limit: 20}}
	if token := request.Params.GetProgressToken(); token != nil {
		steps.notify = func(count int, line string) {
			// A client that has gone ends the call too.
			_ = request.Session.NotifyProgress(ctx, &sdk.ProgressNotificationParams{ProgressToken: token, Progress: float64(count), Message: line})
		}
	}
	var stdout bytes.Buffer
	ended := make(chan int)
	go func() {
		wait := Wait{Team: in.Team, Limit: cmp.Or(time.Duration(in.Seconds)*time.Second, patience), IgnoreQuestions: in.IgnoreQuestions}
		ended <- t.cli.Wait(ctx, wait, &stdout, steps)
	}()
	for beat := time.Tick(pulse); ; {
		select {
		case <-beat:
			_, _ = steps.Write(nil)
		case code := <-ended:
			if code != 0 {
				return outcome(code, steps.recent.String())
			}
			return outcome(code, stdout.String())
		}
	}
}

// progress makes a notification of each write. An empty one repeats the last.
type progress struct {
	// notify is nil for a client that asked for none.
	notify func(count int, line string)

	mu     sync.Mutex
	recent tail
	count  int
	last   string
}

func (p *progress) Write(line []byte) (int, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.count, p.last = p.count+1, cmp.Or(text.Head(strings.TrimSpace(string(line)), maxLine), p.last)
	if p.notify != nil {
		p.notify(p.count, p.last)
	}
	return p.recent.Write(line)
}
