package agenttools

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"

	"crewctl.dev/crewctl/internal/teamapi/wire"
	"crewctl.dev/crewctl/internal/text"
)

// Call performs an operation on the server at address, as the member that has the token.
func Call(ctx context.Context, address, token, operation string, input []byte) wire.Reply {
	reply, err := call(ctx, address+"/api?operation="+url.QueryEscape(text.Head(operation, 100)), token, input)
	if err != nil {
		return wire.NewReply(operation, nil, fmt.Errorf("cannot reach the team's runner at %s: %w", EnvURL, err))
	}
	return reply
}

func call(ctx context.Context, address, token string, input []byte) (reply wire.Reply, err error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, address, bytes.NewReader(input))
	if err != nil {
		return reply, err
	}
	request.Header.Set("Authorization", "Bearer "+token)
	// A transport of its own has no proxy, which would see the token.
	response, err := (&http.Transport{DisableKeepAlives: true}).RoundTrip(request)
	if err != nil {
		return reply, err
	}
	defer func() { _ = response.Body.Close() }()
	if err := json.NewDecoder(response.Body).Decode(&reply); err != nil || reply.OK == (reply.Error != nil) {
		return reply, fmt.Errorf("it answered %s with no reply of crewctl's", response.Status)
	}
	return reply, nil
}
