package driver

import (
	"fmt"
	"regexp"
	"strings"
	"time"

	"crewctl.dev/crewctl/api/v1alpha1"
)

var (
	wholeFence = regexp.MustCompile("(?s)\\A```(?:json)?\\s*\n(.*)\n\\s*```\\z")
	// objectStart is a line on which a JSON object begins.
	objectStart = regexp.MustCompile(`(?m)^\{\s*"`)
)

// askForAnswer is the end of the prompt for a program that takes no schema.
func askForAnswer(schema []byte) string {
	return "\n\n# The form of your answer\n\nWhen you have finished, your last message must be one JSON object and " +
		"nothing else, with no words before or after it. Its JSON Schema is:\n\n" + string(schema) + "\n"
}

// AnswerIn returns the answer in an agent's last message, which must be all of that message, bare or in one code
// fence. An object among other words may be an example, a quotation, or the start of a message that was cut off:
// then the whole message is returned, to be refused. Plain prose is no answer.
func AnswerIn(text string) []byte {
	text = strings.TrimSpace(text)
	if match := wholeFence.FindStringSubmatch(text); match != nil && IsObject([]byte(match[1])) {
		return []byte(match[1])
	}
	if strings.HasPrefix(text, "{") || objectStart.MatchString(text) {
		return []byte(text)
	}
	return nil
}

// WithAnswerFromText moves the answer in the result's Text, if there is one, to its Answer.
func (r Result) WithAnswerFromText() Result {
	if r.Answer = AnswerIn(r.Text); r.Answer != nil {
		r.Text = ""
	}
	return r
}

// checkAnswer leaves an answer in the result only if it is acceptable.
func checkAnswer(result Result, request Request) Result {
	problem := answerProblem(result.Answer, request)
	if problem == "" {
		return result
	}
	if result.Outcome == v1alpha1.OutcomeSucceeded {
		result.Outcome, result.Message, result.Rejected = v1alpha1.OutcomeInvalidAnswer, problem, string(result.Answer)
	}
	result.Answer = nil
	return result
}

func answerProblem(answer []byte, request Request) string {
	switch {
	case answer == nil && request.AnswerRequired:
		return "The agent finished without the answer that its role requires."
	case answer == nil:
	case len(answer) > MaxAnswer:
		return fmt.Sprintf("The answer is larger than %d KiB.", MaxAnswer>>10)
	case !IsObject(answer):
		return "The answer is not one whole JSON object."
	case request.Validate != nil:
		if err := request.Validate(answer); err != nil {
			return "The answer is not valid: " + err.Error()
		}
	}
	return ""
}

// repairRequest asks for an answer again, with what is left of the call's time and money. It is not possible once
// either has run out.
func repairRequest(request Request, first Result, elapsed time.Duration) (_ Request, possible bool) {
	if request.Timeouts.Attempt > 0 {
		if request.Timeouts.Attempt -= elapsed.Round(time.Millisecond); request.Timeouts.Attempt <= 0 {
			return request, false
		}
	}
	if request.BudgetUSD > 0 && first.Usage.USD != nil {
		if request.BudgetUSD -= *first.Usage.USD; request.BudgetUSD <= 0 {
			return request, false
		}
	}
	request.Prompt = "Your answer could not be used. " + request.Shorten(first.Message, maxMessage) +
		"\n\nGive your whole answer again, put right, in the form that was asked for. Do not repeat work that is done."
	return request, true
}
