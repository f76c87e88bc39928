// Package wire is the JSON of `crewctl api`, which the team API and the agents' tools both speak.
package wire

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"
	"unicode/utf8"

	strictjson "sigs.k8s.io/json"

	"crewctl.dev/crewctl/api/v1alpha1"
	"crewctl.dev/crewctl/internal/mail"
	"crewctl.dev/crewctl/internal/text"
)

// MaxInput is the size in bytes of the largest request. It leaves room for a body in which every byte is escaped.
const MaxInput = 1 << 20

// Code names a refusal. Programs depend on these.
type Code string

// The codes.
const (
	InvalidInput      Code = "invalid_input"
	TooLarge          Code = "input_too_large"
	UnknownOperation  Code = "unknown_operation"
	Forbidden         Code = "forbidden"
	AuthRequired      Code = "worker_auth_required"
	AuthMismatch      Code = "worker_auth_mismatch"
	LimitReached      Code = "limit_reached"
	AlreadyExists     Code = "already_exists"
	TeamNotFound      Code = "team_not_found"
	TeamNotRunning    Code = "team_not_running"
	WorkerNotFound    Code = "worker_not_found"
	WorkerNotExternal Code = "worker_not_external"
	WorkerUnavailable Code = "worker_unavailable"
	TaskNotFound      Code = "task_not_found"
	MessageNotFound   Code = "message_not_found"
	BlockedDependency Code = "blocked_dependency"
	ClaimConflict     Code = "claim_conflict"
	AlreadyTerminal   Code = "already_terminal"
	InvalidTransition Code = "invalid_transition"
	LeaseExpired      Code = "lease_expired"
	AttemptFailed     Code = "attempt_failed"
	UnknownShutdown   Code = "unknown_shutdown_request"
	OperationFailed   Code = "operation_failed"
)

// Error is a refusal.
type Error struct {
	Code    Code   `json:"code"`
	Message string `json:"message"`
	// Dependencies lists the blockers that are not met.
	Dependencies []string `json:"dependencies,omitempty"`
	// Outcome is how the attempt ended.
	Outcome v1alpha1.Outcome `json:"outcome,omitempty"`
}

func (e *Error) Error() string { return e.Message }

// Refuse returns a refusal.
func Refuse(code Code, format string, args ...any) *Error {
	return &Error{Code: code, Message: fmt.Sprintf(format, args...)}
}

// Quote shows a caller's word in a refusal, however long it is.
func Quote(word string) string { return fmt.Sprintf("%q", text.Head(word, 100)) }

// Data is what an operation returns.
type Data map[string]any

// Reply answers one request.
type Reply struct {
	OK        bool            `json:"ok"`
	Operation string          `json:"operation"`
	Data      json.RawMessage `json:"data,omitempty"`
	Error     *Error          `json:"error,omitempty"`
}

// NewReply wraps what an operation returned. An error that is no refusal is OperationFailed.
func NewReply(operation string, data Data, err error) Reply {
	reply := Reply{Operation: text.Head(operation, 100)}
	if err == nil {
		reply.Data, err = json.Marshal(data)
	}
	if refusal, refused := errors.AsType[*Error](err); refused {
		reply.Error = refusal
	} else if err != nil {
		reply.Error = Refuse(OperationFailed, "%v", err)
	}
	reply.OK = err == nil
	return reply
}

// Read returns a request's input, and reads no further than the limit.
func Read(r io.Reader) ([]byte, error) {
	input, err := io.ReadAll(io.LimitReader(r, MaxInput+1))
	if len(input) > MaxInput {
		return nil, Refuse(TooLarge, "the input is larger than 1 MiB")
	}
	return input, err
}

// Decode fills a request from one JSON object, which may have no unknown or repeated field.
func Decode(input []byte, request any) error {
	if !utf8.Valid(input) || !bytes.HasPrefix(bytes.TrimSpace(input), []byte("{")) {
		return Refuse(InvalidInput, `the input must be one JSON object in UTF-8, such as {"team_name": "demo"}`)
	}
	faults, err := strictjson.UnmarshalStrict(input, request)
	if mismatch, found := errors.AsType[*json.UnmarshalTypeError](err); found {
		field := mismatch.Field[strings.LastIndex(mismatch.Field, ".")+1:]
		return Refuse(InvalidInput, "%s must be of type %s, and is a JSON %s", field, mismatch.Type, text.Head(mismatch.Value, 40))
	} else if err != nil {
		return Refuse(InvalidInput, "the input is not valid JSON: %s", text.Line(err.Error(), 300))
	} else if len(faults) > 0 {
		return Refuse(InvalidInput, "the input has a mistake: %s", text.Line(errors.Join(faults...).Error(), 300))
	}
	return nil
}

// Required refuses a field that is blank.
func Required(field, value string) error {
	if strings.TrimSpace(value) == "" {
		return Refuse(InvalidInput, "%s is required", field)
	}
	return nil
}

// Bounded refuses a field of more than limit bytes.
func Bounded(field, value string, limit int) error {
	if len(value) > limit {
		return Refuse(TooLarge, "%s has %d bytes, and the limit is %d", field, len(value), limit)
	}
	return nil
}

// CheckBody refuses a text that cannot be a message.
func CheckBody(field, body string) error {
	if err := Bounded(field, body, mail.MaxBody); err != nil {
		return err
	}
	return Required(field, body)
}

// Address returns the name that a sender or recipient goes by here. oh-my-claudecode has another for the lead.
func Address(name string) string {
	if name == "leader-fixed" {
		return v1alpha1.Lead
	}
	return name
}
