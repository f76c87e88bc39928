//go:build unix

package driver

import (
	"bytes"
	"context"
	"errors"
	"slices"
	"strings"
	"testing"

	"crewctl.dev/crewctl/api/v1alpha1"
)

func TestOnlyAWholeMessageIsAnAnswer(t *testing.T) {
	const approval = `{"verdict": "approve"}`
	for text, want := range map[string]bool{
		approval: true, "\n" + approval + "\n": true, "```json\n" + approval + "\n```": true, "```\n" + approval + "\n```\n": true,

		"I approve.": false, `{"verdict": "approve", "findings": [`: false, "```json\n" + approval: false,
		"An example is " + approval: false, "An example:\n```json\n" + approval + "\n```": false, approval + "\nBut no.": false,
		"```json\n" + approval + "\n```\nor\n```json\n" + approval + "\n```": false, approval + approval: false,
		"[" + approval + "]": false, askForAnswer([]byte(approval)): false,
	} {
		result := checkAnswer(Result{Outcome: v1alpha1.OutcomeSucceeded, Text: text}.WithAnswerFromText(), Request{AnswerRequired: true})
		if got := result.Outcome == v1alpha1.OutcomeSucceeded; got != want || got != (result.Answer != nil) {
			t.Errorf("%q gave %+v", text, result)
		}
	}
}

// scripted concludes each launch of a real process as it is told to.
type scripted struct {
	conclusions []Conclusion
	requests    []Request
}

func (*scripted) Describe(v1alpha1.RoleRoute) Description {
	return Description{Program: "true", AnswersInText: true, WorkerNote: "A note."}
}

func (s *scripted) Prepare(_ context.Context, request Request) (Launch, error) {
	conclusion := s.conclusions[len(s.requests)]
	s.requests = append(s.requests, request)
	return Launch{Conclude: func(Ending) Conclusion { return conclusion }}, nil
}

func TestRepair(t *testing.T) {
	says := func(text string) Conclusion {
		usage := v1alpha1.Usage{USD: new(1.0), Tokens: new(int64(10))}
		return Conclusion{Result: Result{Outcome: v1alpha1.OutcomeSucceeded, Text: text, Session: "s", Usage: usage}}
	}
	good, bad := says(`{"good":1}`), says(`{"bad":1}`)
	for name, c := range map[string]struct {
		conclusions []Conclusion
		optional    bool
		budget      float64
		outcome     v1alpha1.Outcome
		tokens      int64
	}{
		"right at once":        {[]Conclusion{good}, false, 0, v1alpha1.OutcomeSucceeded, 10},
		"repaired":             {[]Conclusion{bad, good}, false, 5, v1alpha1.OutcomeSucceeded, 20},
		"missing, then given":  {[]Conclusion{says("Done."), good}, false, 0, v1alpha1.OutcomeSucceeded, 20},
		"missing and optional": {[]Conclusion{says("Done.")}, true, 0, v1alpha1.OutcomeSucceeded, 10},
		"wrong twice":          {[]Conclusion{bad, bad}, false, 0, v1alpha1.OutcomeInvalidAnswer, 20},
		"wrong, then dropped":  {[]Conclusion{bad, says("Done.")}, true, 0, v1alpha1.OutcomeInvalidAnswer, 20},
		"no money left":        {[]Conclusion{bad}, false, 1, v1alpha1.OutcomeInvalidAnswer, 10},
		"the session is gone":  {[]Conclusion{bad, {StaleSession: true}}, false, 0, v1alpha1.OutcomeInvalidAnswer, 10},
		"limited meanwhile":    {[]Conclusion{bad, {Result: Failure("x", CauseRateLimit, "")}}, false, 0, v1alpha1.OutcomeRateLimited, 10},
	} {
		adapter := &scripted{conclusions: c.conclusions}
		var sessions []string
		result := Run(t.Context(), adapter, Request{
			Dir: t.TempDir(), Scratch: t.TempDir(), Env: []string{"PATH=/usr/bin:/bin"},
			Schema: []byte(`{"type":"object"}`), AnswerRequired: !c.optional, BudgetUSD: c.budget,
			OnSession: func(id string) { sessions = append(sessions, id) },
			Validate: func(answer []byte) error {
				if bytes.Contains(answer, []byte("bad")) {
					return errors.New("it is bad")
				}
				return nil
			},
		})
		if result.Outcome != c.outcome || *result.Usage.Tokens != c.tokens || len(adapter.requests) != len(c.conclusions) ||
			!slices.Equal(sessions, []string{"s"}) || (result.Rejected != "") != (c.outcome == v1alpha1.OutcomeInvalidAnswer) {
			t.Errorf("%s: %d launches gave %+v", name, len(adapter.requests), result)
		}
		if last := adapter.requests[len(adapter.requests)-1]; name == "repaired" && (last.Resume != "s" || last.BudgetUSD != 4 ||
			!strings.Contains(last.Prompt, "it is bad") || !strings.Contains(last.Prompt, `{"type":"object"}`) || strings.Count(last.System, "A note.") != 1) {
			t.Errorf("the repair was asked for with %+v", last)
		}
	}
}
