// Package command is the provider that runs any program.
package command

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"time"

	"crewctl.dev/crewctl/api/v1alpha1"
	"crewctl.dev/crewctl/internal/provider/driver"
)

const (
	// exitRateLimited is EX_TEMPFAIL.
	exitRateLimited = 75
	// maxFigure keeps sums of usage from overflowing.
	maxFigure = 1e12
	maxWait   = 31 * 24 * time.Hour
)

// Adapter implements driver.Adapter.
type Adapter struct{}

// Describe names the route's own program.
func (Adapter) Describe(route v1alpha1.RoleRoute) driver.Description {
	description := driver.Description{
		Remedy:          "install it, or correct the route's command (a file of the repository must be committed)",
		ReadsResultFile: true,
	}
	if len(route.Command) > 0 {
		description.Program = route.Command[0]
	}
	return description
}

// Prepare gives the program its prompt on stdin.
func (Adapter) Prepare(_ context.Context, request driver.Request) (driver.Launch, error) {
	input := request.Prompt
	if request.System != "" {
		input = request.System + "\n\n" + request.Prompt
	}
	return driver.Launch{
		Args: request.Route.Command[1:], Env: request.Env, Input: input,
		Conclude: func(ending driver.Ending) driver.Conclusion {
			return driver.Conclusion{Result: conclude(ending, request.ResultFile())}
		},
	}, nil
}

func conclude(ending driver.Ending, resultFile string) driver.Result {
	result, err := readResult(resultFile)
	switch {
	case ending.Exit.Code == exitRateLimited && !ending.Stopped:
		result.Outcome, result.Message = v1alpha1.OutcomeRateLimited, "The command reported a rate limit."
		result.Cause = driver.CauseRateLimit
	case !ending.Exit.Success():
		result.Outcome, result.Message = v1alpha1.OutcomeFailed, fmt.Sprintf("The command ended with %s.", ending.Exit)
	case err != nil:
		result.Outcome, result.Message = v1alpha1.OutcomeInvalidAnswer, fmt.Sprintf("$CREWCTL_RESULT cannot be used: %v.", err)
	default:
		result.Outcome = v1alpha1.OutcomeSucceeded
	}
	return result
}

// readResult takes a missing or empty file for no answer.
func readResult(path string) (driver.Result, error) {
	info, err := os.Lstat(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return driver.Result{}, nil
	case err != nil:
		return driver.Result{}, err
	case !info.Mode().IsRegular():
		return driver.Result{}, errors.New("it is not a regular file")
	case info.Size() > driver.MaxAnswer:
		return driver.Result{}, fmt.Errorf("it is larger than %d KiB", driver.MaxAnswer>>10)
	}
	data, err := os.ReadFile(path)
	if data = bytes.TrimSpace(data); err != nil || len(data) == 0 {
		return driver.Result{}, err
	}
	return parseResult(data)
}

func parseResult(data []byte) (driver.Result, error) {
	var figures struct {
		Usage             v1alpha1.Usage `json:"usage"`
		RetryAfterSeconds float64        `json:"retryAfterSeconds"`
	}
	if err := json.Unmarshal(data, &figures); err != nil {
		if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
			if wrong.Field == "" {
				return driver.Result{}, errors.New("it is not a JSON object")
			}
			return driver.Result{}, fmt.Errorf("%s cannot be a JSON %s", wrong.Field, wrong.Value)
		}
		return driver.Result{}, fmt.Errorf("it is not one whole JSON object: %w", err)
	}
	if !inRange(figures.Usage.USD) || !inRange(figures.Usage.Tokens) {
		return driver.Result{}, fmt.Errorf("usage.usd and usage.tokens must be from 0 to %g", maxFigure)
	}
	if figures.RetryAfterSeconds < 0 {
		return driver.Result{Usage: figures.Usage}, errors.New("retryAfterSeconds is negative")
	}
	wait := time.Duration(min(figures.RetryAfterSeconds, maxWait.Seconds()) * float64(time.Second))
	return driver.Result{Answer: data, Usage: figures.Usage, RetryAfter: wait}, nil
}

func inRange[N int64 | float64](figure *N) bool {
	return figure == nil || *figure >= 0 && *figure <= maxFigure
}
