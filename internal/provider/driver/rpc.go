package driver

import "encoding/json"

// Object is a JSON object under construction.
type Object = map[string]any

// RPC is one line from a program that speaks JSON-RPC on its standard streams. A response has no Method, and a
// notification no ID.
type RPC struct {
	ID     json.RawMessage `json:"id"`
	Method string          `json:"method"`
	Params json.RawMessage `json:"params"`
	Result json.RawMessage `json:"result"`
	Error  *RPCError       `json:"error"`
}

// RPCError is the failure of a call.
type RPCError struct {
	Code    int             `json:"code"`
	Message string          `json:"message"`
	Data    json.RawMessage `json:"data"`
}

// ParseRPC reports false for a line that is no message.
func ParseRPC(line []byte) (message RPC, ok bool) {
	err := json.Unmarshal(line, &message)
	return message, err == nil && (message.ID != nil || message.Method != "")
}

// RPCCall returns the line that calls a method. The method's name is the call's id, for Answers.
func RPCCall(method string, params Object) string {
	return rpcLine(Object{"id": method, "method": method, "params": params})
}

// RPCNotice returns the line for a notification.
func RPCNotice(method string) string { return rpcLine(Object{"method": method}) }

// Answers returns the method to which the message is the response, if it is one.
func (m RPC) Answers() (method string) {
	if m.Method == "" {
		_ = json.Unmarshal(m.ID, &method) // No call of ours has another kind of id.
	}
	return method
}

// Reply returns the line that answers the program's call.
func (m RPC) Reply(result Object) string { return rpcLine(Object{"id": m.ID, "result": result}) }

// Unsupported returns the line that turns down the program's call, which would otherwise wait.
func (m RPC) Unsupported() string {
	const methodNotFound = -32601
	return rpcLine(Object{"id": m.ID, "error": Object{"code": methodNotFound, "message": "Nobody is here to answer this."}})
}

func rpcLine(message Object) string {
	message["jsonrpc"] = "2.0"
	data, _ := json.Marshal(message) // It is given only plain values and parsed JSON.
	return string(data) + "\n"
}
