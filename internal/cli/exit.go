package cli

import (
	"context"
	"errors"
	"fmt"
)

// The exit codes.
const (
	exitOK     = 0
	exitFailed = 1
	exitUsage  = 2
	exitPaused = 3
)

// exitError is an error with an exit code of its own. Any other error exits with exitFailed.
type exitError struct {
	code int
	// cause is nil when the command has said all there is to say.
	cause error
}

func (e *exitError) Error() string {
	if e.cause == nil {
		return fmt.Sprintf("exit code %d", e.code)
	}
	return e.cause.Error()
}

func (e *exitError) Unwrap() error { return e.cause }

// usagef returns an error about bad input or usage.
func usagef(format string, args ...any) error {
	return &exitError{code: exitUsage, cause: fmt.Errorf(format, args...)}
}

// report prints err and returns its exit code.
func (a *app) report(ctx context.Context, err error) int {
	exit, coded := errors.AsType[*exitError](err)
	switch {
	case err == nil:
		return exitOK
	case coded && exit.cause == nil:
		return exit.code
	case coded:
		a.notef("error: %v", err)
		return exit.code
	case ctx.Err() != nil && (errors.Is(err, context.Canceled) || errors.Is(err, context.Cause(ctx))):
		a.notef("interrupted")
		return exitPaused
	}
	a.notef("error: %v", err)
	return exitFailed
}
