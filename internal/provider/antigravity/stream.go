package antigravity

import (
	"cmp"
	"encoding/json"
	"regexp"
	"slices"
	"strings"
	"time"

	"crewctl.dev/crewctl/api/v1alpha1"
	"crewctl.dev/crewctl/internal/provider/driver"
	"crewctl.dev/crewctl/internal/provider/guard"
)

type event struct {
	Event        string
	Conversation string `json:"conversation_id"`
	Init         struct {
		PermissionMode string `json:"permission_mode"`
	}
	Step   step `json:"step_update"`
	Result result
}

type step struct {
	State string
	Type  string `json:"step_type"`
	Text  string `json:"text_delta"`
	Usage usage
	Name  string `json:"tool_name"`
	Tool  struct {
		Parameters json.RawMessage
		Output     string
		Error      struct{ Message string }
	} `json:"tool_info"`
	Subagents *struct{} `json:"subagent_info"`
}

type result struct {
	Status, Response, Error string
	FinishedReason          string          `json:"finished_reason"`
	Structured              json.RawMessage `json:"structured_output"`
	Usage                   usage
}

type usage struct {
	Total  int64 `json:"total_tokens"`
	Cached int64 `json:"cache_read_tokens"`
}

func (u usage) tokens() int64 { return u.Total + u.Cached }

// stream reads one launch.
type stream struct {
	request  driver.Request
	confined bool

	session string
	// worked is true once a step has run.
	worked bool
	// text is the message that is being written. It is logged whole, so that a secret is never split.
	text strings.Builder
	// tokens adds up the steps, because a result counts the whole conversation.
	tokens  int64
	denied  driver.Denials
	result  *result
	verdict *driver.Result
}

func (s *stream) parse(line []byte) driver.Signal {
	var e event
	// A field of another type than expected leaves the others as they are read.
	if _ = json.Unmarshal(line, &e); e.Event == "" {
		s.request.LogLine(line)
		return driver.Signal{}
	}
	signal := driver.Signal{Started: true, Alive: true}
	switch e.Event {
	case "init":
		s.session = e.Conversation
		s.request.OnSession(s.session)
		if s.confined && e.Init.PermissionMode == "always-proceed" {
			s.verdict = new(driver.Ended(v1alpha1.OutcomeProviderUnavailable,
				"agy approves every tool, whatever it was told. Remove that from its settings or its wrapper; only a writing role with permissions: full may run so."))
		}
	case "step_update":
		s.worked, signal.InTool = true, e.Step.Type == "tool" && e.Step.State == "ACTIVE"
		s.readStep(e.Step)
	case "result":
		s.result, signal.Finished = &e.Result, true
	}
	signal.Stop = s.verdict != nil
	return signal
}

func (s *stream) readStep(step step) {
	if step.Subagents != nil {
		s.verdict = new(driver.Ended(v1alpha1.OutcomeFailed, "agy started a sub-agent, which is not allowed."))
	}
	if s.text.Len() < driver.MaxAnswer {
		s.text.WriteString(step.Text)
	}
	if step.State == "ACTIVE" {
		return
	}
	if s.text.Len() > 0 {
		s.request.Logf("%s", strings.TrimSpace(s.text.String()))
		s.text.Reset()
	}
	s.tokens += step.Usage.tokens()
	s.request.OnUsage(guard.Tokens(s.tokens))
	if step.Type != "tool" {
		return
	}
	var parameters struct{ CommandLine string }
	_ = json.Unmarshal(step.Tool.Parameters, &parameters) // Only a command has this one.
	failure := step.Tool.Error.Message
	s.request.LogTool(step.Name, cmp.Or(parameters.CommandLine, string(step.Tool.Parameters)))
	s.request.LogToolResult(cmp.Or(failure, step.Tool.Output), failure != "")
	if parameters.CommandLine != "" && !s.request.ReadOnly && strings.HasPrefix(failure, "permission check failed") {
		s.denied.Note(parameters.CommandLine, s.request.Route.Allow)
	}
}

var resetsIn = regexp.MustCompile(`Resets in ((?:\d+[hms])+)`)

func (s *stream) conclude(ending driver.Ending) driver.Conclusion {
	result := s.judge(ending)
	if s.result != nil && s.request.Resume == "" {
		s.tokens = max(s.tokens, s.result.Usage.tokens())
	}
	result.Usage, result.Session, result.Denied = guard.Tokens(s.tokens), s.session, s.denied
	unexplained := result.Cause == driver.CauseTask || result.Outcome == v1alpha1.OutcomeStartFailed
	return driver.Conclusion{Result: result, StaleSession: !s.worked && unexplained && !ending.Stopped}
}

func (s *stream) judge(ending driver.Ending) driver.Result {
	r := s.result
	switch {
	case s.verdict != nil:
		return *s.verdict
	case s.session == "" && strings.Contains(ending.Stderr, "flag provided but not defined"):
		first, _, _ := strings.Cut(ending.Stderr, "\n")
		return driver.Ended(v1alpha1.OutcomeProviderUnavailable,
			"agy is too old (%s). Run agy update. Without --settings it can run only writing roles with permissions: full.", first)
	case r == nil || r.Status != "SUCCESS" || !ending.Exit.Success() && !ending.Stopped:
		return s.judgeError(ending)
	case r.FinishedReason != "":
		return driver.Ended(v1alpha1.OutcomeFailed, "agy stopped early (%s).", r.FinishedReason)
	case driver.IsObject(r.Structured):
		return driver.Result{Outcome: v1alpha1.OutcomeSucceeded, Answer: r.Structured}
	case strings.TrimSpace(r.Response) == "":
		// This is how a tool that needed approval ends the turn.
		return driver.Ended(v1alpha1.OutcomeInvalidAnswer, "agy ended its turn with no answer, as it does when a tool is refused. Go on without that tool.")
	}
	result := driver.Result{Outcome: v1alpha1.OutcomeSucceeded, Text: r.Response}
	if len(s.request.Schema) > 0 {
		result.Answer = driver.AnswerIn(r.Response)
	}
	return result
}

func (s *stream) judgeError(ending driver.Ending) driver.Result {
	// Other lines of stderr are notices, which may quote a command.
	said := slices.DeleteFunc(strings.Split(ending.Stderr, "\n"), func(line string) bool {
		return !strings.HasPrefix(line, "AGY_ERROR:") && !strings.HasPrefix(strings.ToLower(line), "error")
	})
	if s.result != nil && s.result.Error != "" {
		said = slices.Insert(said, 0, s.result.Error)
	}
	message := strings.Join(said, " ")
	switch {
	case strings.Contains(message, "invalid model selection"):
		return driver.Ended(v1alpha1.OutcomeProviderUnavailable, "agy has no model %q. Use one that agy models lists.", s.request.Route.Model)
	case message == "" && s.result != nil:
		return driver.Ended(v1alpha1.OutcomeFailed, "agy ended with status %s and %s.", s.result.Status, ending.Exit)
	case message == "" && s.session != "":
		return driver.Ended(v1alpha1.OutcomeFailed, "agy ended with %s and no result.", ending.Exit)
	}
	result := guard.Failure(name, cmp.Or(message, ending.Stderr), "Run agy once in a terminal to sign in.")
	if result.Cause == driver.CauseTask && s.session == "" {
		return driver.Ended(v1alpha1.OutcomeStartFailed, "agy ended with %s before it started. %s", ending.Exit, cmp.Or(message, ending.Stderr))
	}
	if match := resetsIn.FindStringSubmatch(message); match != nil && result.Cause.Passes() {
		result.RetryAfter, _ = time.ParseDuration(match[1]) // One that overflows is unknown.
	}
	return result
}
