package mcp

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/google/jsonschema-go/jsonschema"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
)

const (
	// patience is how long a call waits unless it is told otherwise. Many clients give up after a minute.
	patience = 50 * time.Second
	maxWait  = time.Hour

	defaultLines, maxLines = 100, 1000
)

func addTools(server *sdk.Server, cli CLI) error {
	t := tools{cli}
	const reads, writes = true, false
	return errors.Join(
		add(server, "start", writes, "Start a team on a goal, from the repository's HEAD, and return its name at once. "+
			"The same goal again resumes this session's live team. Follow it with wait.", run[startInput](t)),
		add(server, "status", reads, "Show a team's phase, stage, cost, workers and tasks, or why it is not moving.", run[statusInput](t)),
		add(server, "wait", reads, "Wait until a team is at rest (Complete, Failed, Cancelled or Paused) or has a question for a person, "+
			"and show how it stands. If the time runs out first, call again. Ending the wait leaves the team running.", t.wait),
		add(server, "logs", reads, "Show the last lines that a team's agents and checks wrote.", t.logs),
		add(server, "send", writes, "Send a message to one worker or to all, and say how it is delivered. "+
			"A message to a worker who asked a question answers it.", t.send),
		add(server, "approve", writes, "Let a team go past the stage at which it pauses. This is the user's decision.", run[approveInput](t)),
		add(server, "scale", writes, "Set the number of workers. A busy worker finishes its task first.", run[scaleInput](t)),
		add(server, "retry", writes, "Give failed tasks new attempts, or a team that ran out of fix loops one more.", run[retryInput](t)),
		add(server, "skip", writes, "Go on without pending or failed tasks. This is the user's decision.", run[skipInput](t)),
		add(server, "suspend", writes, "Stop a team's agents, with their work saved, until resume.", run[suspendInput](t)),
		add(server, "resume", writes, "Let a suspended or paused team go on.", run[resumeInput](t)),
		add(server, "cancel", writes, "End a team's run for good, with its work saved.", run[cancelInput](t)),
	)
}

// add registers a tool that answers with text. No text or list among its arguments that is required may be empty.
func add[In any](server *sdk.Server, name string, readOnly bool, description string, do handler[In]) error {
	schema, err := jsonschema.For[In](nil)
	if err != nil {
		return err
	}
	for _, required := range schema.Required {
		if property := schema.Properties[required]; property.Type == "string" {
			property.MinLength = new(1)
		} else if property.Items != nil {
			property.MinItems = new(1)
		}
	}
	tool := &sdk.Tool{Name: name, Description: description, InputSchema: schema, Annotations: &sdk.ToolAnnotations{ReadOnlyHint: readOnly}}
	sdk.AddTool(server, tool, func(ctx context.Context, request *sdk.CallToolRequest, in In) (*sdk.CallToolResult, any, error) {
		output, err := do(ctx, request, in)
		return &sdk.CallToolResult{Content: []sdk.Content{&sdk.TextContent{Text: output}}}, nil, err
	})
	return nil
}

type handler[In any] func(context.Context, *sdk.CallToolRequest, In) (string, error)

type tools struct{ cli CLI }

// run is the handler of a tool that is one command line.
func run[In interface{ command() []string }](t tools) handler[In] {
	return func(ctx context.Context, _ *sdk.CallToolRequest, in In) (string, error) {
		return t.execute(ctx, in.command(), "")
	}
}

func (t tools) execute(ctx context.Context, args []string, stdin string) (string, error) {
	var stdout, stderr bytes.Buffer
	code := t.cli.Run(ctx, args, stdin, &stdout, &stderr)
	return outcome(code, stdout.String()+stderr.String())
}

func outcome(code int, output string) (string, error) {
	if output = strings.TrimSpace(output); code != 0 {
		return "", errors.New(output)
	}
	return output, nil
}

// flags maps names to values. One with no value is left out.
type flags map[string]string

// commandLine joins each value to its flag and puts the arguments after "--", so that no text can become a flag.
func commandLine(verb []string, given flags, args ...string) []string {
	for name, value := range given {
		if value != "" {
			verb = append(verb, "--"+name+"="+value)
		}
	}
	return slices.Concat(verb, []string{"--"}, args)
}

// optional is the argument, unless that is empty.
func optional(arg string) []string {
	if arg == "" {
		return nil
	}
	return []string{arg}
}

type startInput struct {
	Goal   string   `json:"goal" jsonschema:"What to achieve, in at most 64 KiB. The team sees nothing else of this conversation."`
	Words  string   `json:"words,omitempty" jsonschema:"[ralph] [N[:type][,...]], such as 'ralph 3:executor' or '2:codex,1:gemini'. N is a number of workers, and type a role, a provider or provider:role. With ralph, an architect must approve, and a team that fails starts over from its work so far."`
	Checks []string `json:"checks,omitempty" jsonschema:"Shell commands that must pass on the result. They replace those found in the repository."`
	Budget string   `json:"budget,omitempty" jsonschema:"Dollars, a duration or tokens, such as '10' or '10,2h,500000tokens'."`
	Stage  string   `json:"stage,omitempty" jsonschema:"Pause after plan, prd, exec or verify, until approve."`
}

func (in startInput) command() []string {
	verb := []string{"run", "--detach"}
	for _, check := range in.Checks {
		verb = append(verb, "--check="+check)
	}
	return commandLine(verb, flags{"budget": in.Budget, "stage": in.Stage}, append(strings.Fields(in.Words), in.Goal)...)
}

type statusInput struct {
	Team string `json:"team,omitempty" jsonschema:"By default this session's live teams, or else any live ones, or else the newest."`
}

func (in statusInput) command() []string {
	return commandLine([]string{"status"}, nil, optional(in.Team)...)
}

type sendInput struct {
	Team   string `json:"team"`
	Worker string `json:"worker,omitempty" jsonschema:"A worker's name, such as worker-1."`
	All    bool   `json:"all,omitempty" jsonschema:"Send to every worker instead."`
	Text   string `json:"text" jsonschema:"At most 64 KiB."`
}

func (t tools) send(ctx context.Context, _ *sdk.CallToolRequest, in sendInput) (string, error) {
	if in.All == (in.Worker != "") {
		return "", errors.New("give either worker or all")
	}
	// As an argument, a text of "-" would stand for stdin.
	args := slices.Concat([]string{in.Team}, optional(in.Worker), []string{"-"})
	return t.execute(ctx, commandLine([]string{"send"}, flags{"all": strconv.FormatBool(in.All)}, args...), in.Text)
}

type approveInput struct {
	Team string `json:"team"`
	To   string `json:"to,omitempty" jsonschema:"Pause again after prd, exec or verify. By default the team runs to the end."`
}

func (in approveInput) command() []string {
	return commandLine([]string{"approve"}, flags{"to": in.To}, in.Team)
}

type scaleInput struct {
	Team    string `json:"team"`
	Workers int    `json:"workers" jsonschema:"Zero holds the work."`
}

func (in scaleInput) command() []string {
	return commandLine([]string{"scale"}, nil, in.Team, strconv.Itoa(in.Workers))
}

type retryInput struct {
	Team  string   `json:"team"`
	Tasks []string `json:"tasks,omitempty" jsonschema:"By default all that hold the team up."`
}

func (in retryInput) command() []string {
	return commandLine([]string{"retry"}, nil, append([]string{in.Team}, in.Tasks...)...)
}

type skipInput struct {
	Team  string   `json:"team"`
	Tasks []string `json:"tasks"`
}

func (in skipInput) command() []string {
	return commandLine([]string{"skip"}, nil, append([]string{in.Team}, in.Tasks...)...)
}

type suspendInput struct {
	Team  string `json:"team"`
	Force bool   `json:"force,omitempty" jsonschema:"Do not wait for agents to answer. Their work is saved all the same."`
}

func (in suspendInput) command() []string {
	return commandLine([]string{"suspend"}, flags{"force": strconv.FormatBool(in.Force), "timeout": patience.String()}, in.Team)
}

type resumeInput struct {
	Team   string `json:"team"`
	Budget string `json:"budget,omitempty" jsonschema:"A new total for the run, such as '50' or '50,8h'. Raising it is the user's decision."`
}

func (in resumeInput) command() []string {
	return commandLine([]string{"resume"}, flags{"budget": in.Budget}, in.Team)
}

type cancelInput struct {
	Team  string `json:"team,omitempty" jsonschema:"By default this session's one live team."`
	All   bool   `json:"all,omitempty" jsonschema:"Every live team instead, those of other sessions too."`
	Force bool   `json:"force,omitempty" jsonschema:"Do not wait for agents to answer. Their work is saved all the same."`
}

func (in cancelInput) command() []string {
	given := flags{"all": strconv.FormatBool(in.All), "force": strconv.FormatBool(in.Force), "timeout": patience.String()}
	return commandLine([]string{"cancel"}, given, optional(in.Team)...)
}

type logsInput struct {
	Team    string `json:"team"`
	Of      string `json:"of,omitempty" jsonschema:"The name of a task or a worker. By default the whole team."`
	Attempt int    `json:"attempt,omitempty" jsonschema:"The number of a task's attempt. By default the latest."`
	Lines   int    `json:"lines,omitempty" jsonschema:"How many lines: 100 by default, and at most 1000."`
}

func (t tools) logs(ctx context.Context, _ *sdk.CallToolRequest, in logsInput) (string, error) {
	if in.Lines < 0 || in.Lines > maxLines {
		return "", fmt.Errorf("lines must be from 1 to %d", maxLines)
	}
	args := commandLine([]string{"logs"}, flags{"attempt": strconv.Itoa(in.Attempt)}, append([]string{in.Team}, optional(in.Of)...)...)
	stdout := &tail{limit: cmp.Or(in.Lines, defaultLines)}
	var stderr bytes.Buffer
	code := t.cli.Run(ctx, args, "", stdout, &stderr)
	return outcome(code, stderr.String()+stdout.String())
}
