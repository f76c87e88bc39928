package agenttools

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"crewctl.dev/crewctl/api/v1alpha1"
	"crewctl.dev/crewctl/internal/mail"
	"crewctl.dev/crewctl/internal/teamapi/wire"
)

// Tools lists the names of the MCP tools.
func Tools() []string {
	return []string{"list_tasks", "read_inbox", "send_message", "report_progress", "ask_lead"}
}

type lookup struct {
	listing
	Task string `json:"task_id,omitempty" jsonschema:"one task's id, to read it in full with its description, files and result; give nothing else with it"`
}

// newMCPHandler serves every member from one MCP server that keeps no sessions, so there is nothing to clean up.
func newMCPHandler() http.Handler {
	server := mcp.NewServer(&mcp.Implementation{Name: "crewctl", Version: v1alpha1.GroupVersion.Version}, nil)
	addTool(server, "list_tasks", true,
		"See what your team is doing: each task's id, subject, status and owner, 50 at a time, with totals. "+
			"Use it to find out who works on something that your task touches, or what a finished task reported. "+
			"Tasks are handed out for you: work on your own alone.",
		func(_ context.Context, member Member, in lookup) (string, error) {
			switch {
			case in.Task == "":
				return encode(listTasks(member, in.listing))
			case in.listing != listing{}:
				return "", wire.Refuse(wire.InvalidInput, "give task_id alone, without status or offset")
			}
			return encode(readTask(member, in.Task))
		})
	addTool(server, "read_inbox", false,
		"Read the messages that teammates, the lead or the person who runs the team have sent you, oldest first. "+
			"Each is shown once. Look before a large step and before you finish; it returns at once, so do not poll it.",
		func(ctx context.Context, member Member, _ struct{}) (string, error) {
			messages, err := member.TakeInbox(ctx)
			if len(messages) == 0 {
				return "Your inbox is empty.", err
			}
			return mail.Render(messages...), err
		})
	addTool(server, "send_message", false,
		"Tell one teammate something that their task depends on, such as an interface that you changed. "+
			"It does not wait for a reply. Teammates do not see your files until your task has finished. "+
			"You cannot write to everyone; for a decision, use ask_lead.",
		func(ctx context.Context, member Member, in letter) (string, error) {
			_, err := send(ctx, member, in)
			return "Sent to " + in.To + ".", err
		})
	addTool(server, "report_progress", false,
		"Show the person who runs the team what you are doing, in one line that replaces your last. "+
			"Use it at the milestones of a long task. Nobody replies, and it does not finish your task.",
		func(ctx context.Context, member Member, in progress) (string, error) {
			_, err := report(ctx, member, in)
			return "Noted.", err
		})
	addTool(server, "ask_lead", false,
		"Ask the team's lead for a decision that your task, the goal and the code do not settle, and wait a while for the answer. "+
			"What the lead cannot answer goes to a person. A team has few questions, so look first, and ask each only once.",
		func(ctx context.Context, member Member, in question) (string, error) {
			data, err := ask(ctx, member, in)
			if answer, answered := data["answer"].(string); answered {
				return answer, err
			}
			return unanswered, err
		})
	return mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server },
		&mcp.StreamableHTTPOptions{Stateless: true, JSONResponse: true, MaxRequestBodyBytes: wire.MaxInput})
}

func addTool[In any](server *mcp.Server, name string, readOnly bool, description string, do func(context.Context, Member, In) (string, error)) {
	// CLIs ask a person before they use a tool that may destroy something or reach outside.
	hints := &mcp.ToolAnnotations{ReadOnlyHint: readOnly, DestructiveHint: new(false), OpenWorldHint: new(false)}
	mcp.AddTool(server, &mcp.Tool{Name: name, Description: description, Annotations: hints},
		func(ctx context.Context, _ *mcp.CallToolRequest, in In) (*mcp.CallToolResult, any, error) {
			said, err := asCaller(ctx, func(ctx context.Context, member Member) (string, error) { return do(ctx, member, in) })
			if err != nil {
				return nil, nil, fmt.Errorf("%s: %w", wire.NewReply(name, nil, err).Error.Code, err)
			}
			return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: said}}}, nil, nil
		})
}

func encode(data wire.Data, err error) (string, error) {
	if err != nil {
		return "", err
	}
	encoded, err := json.Marshal(data)
	return string(encoded), err
}
