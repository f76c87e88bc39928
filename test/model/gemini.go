package model

import (
	"cmp"
	"encoding/json"
	"net/http"
	"strings"
)

// gemini is Google's generateContent API.
type gemini struct{}

// geminiRoutes gives the CLI's side requests, such as its choice of a model, a fixed answer that takes no turn.
func geminiRoutes(conversation http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if strings.HasSuffix(r.PathValue("call"), ":streamGenerateContent") {
			conversation(w, r)
			return
		}
		side := candidate(object{"text": `{"complexity_reasoning": "Scripted.", "complexity_score": 1}`})
		side["totalTokens"] = 100
		w.Header().Set("Content-Type", "application/json")
		_, _ = w.Write(encode(side))
	}
}

type geminiContent struct {
	Role  string
	Parts []struct {
		Text             string
		FunctionResponse *struct {
			Response struct{ Output, Error string }
		}
	}
}

func (gemini) read(r *http.Request, data []byte) (Request, error) {
	var body struct {
		SystemInstruction geminiContent
		Contents          []geminiContent
		Tools             []struct{ FunctionDeclarations []struct{ Name string } }
	}
	err := json.Unmarshal(data, &body)
	request := Request{CLI: "gemini"}
	request.Model, _, _ = strings.Cut(r.PathValue("call"), ":")
	for _, part := range body.SystemInstruction.Parts {
		request.System += part.Text
	}
	for _, group := range body.Tools {
		for _, tool := range group.FunctionDeclarations {
			request.Tools = append(request.Tools, tool.Name)
		}
	}
	for _, content := range body.Contents {
		if content.Role == "model" {
			request.Turn++
		}
		for _, part := range content.Parts {
			text := part.Text
			if result := part.FunctionResponse; result != nil {
				text = result.Response.Output + result.Response.Error
				request.ToolResult, request.ToolFailed = text, result.Response.Error != ""
			} else if content.Role == "user" && !strings.HasPrefix(text, "<session_context>") {
				request.addPrompt(text)
			}
			request.Conversation += text + "\n"
		}
	}
	return request, err
}

func (gemini) errorBody(r Reply) object {
	statuses := map[int]string{400: "INVALID_ARGUMENT", 401: "UNAUTHENTICATED", 404: "NOT_FOUND", 429: "RESOURCE_EXHAUSTED"}
	return object{"error": object{"code": r.Status, "status": cmp.Or(statuses[r.Status], "INTERNAL"), "message": r.Text}}
}

func (gemini) events(r Reply, _ Request, _ int64) []object {
	end := candidate()
	end["candidates"].([]object)[0]["finishReason"] = strings.ToUpper(cmp.Or(r.StopReason, "stop"))
	end["usageMetadata"] = object{
		"promptTokenCount": r.InputTokens, "candidatesTokenCount": r.OutputTokens, "thoughtsTokenCount": r.ThoughtTokens,
		"totalTokenCount": r.InputTokens + r.OutputTokens + r.ThoughtTokens,
	}
	return []object{candidate(geminiPart(r.answerAsText())), end}
}

func candidate(parts ...object) object {
	return object{"candidates": []object{{"content": object{"role": "model", "parts": append([]object{}, parts...)}}}}
}

func geminiPart(r Reply) object {
	switch r.Tool {
	case "":
		return object{"text": r.Text}
	case "Bash":
		r.Tool, r.Input = "run_shell_command", object{"command": r.argument("command")}
	case "Read":
		r.Tool = "read_file"
	case "Write":
		r.Tool = "write_file"
	}
	r.Tool = strings.Replace(r.Tool, mcpPrefix, "mcp_crewctl_", 1)
	return object{"functionCall": object{"name": r.Tool, "args": r.Input}}
}
