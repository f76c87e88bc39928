package codex

import (
	"bytes"
	"encoding/json"
	"maps"
	"slices"

	"crewctl.dev/crewctl/internal/provider/driver"
)

// strictSchema rewrites a schema for OpenAI's strict mode, in which an object has all its properties and no others.
// A property that was optional may be null.
func strictSchema(schema []byte) (object, error) {
	if len(schema) == 0 {
		return nil, nil
	}
	var root object
	if err := json.Unmarshal(schema, &root); err != nil {
		return nil, err
	}
	delete(root, "$schema")
	makeStrict(root)
	return root, nil
}

func makeStrict(node any) {
	schema, _ := node.(object)
	if items, ok := schema["items"]; ok {
		makeStrict(items)
	}
	properties, ok := schema["properties"].(object)
	if !ok {
		return
	}
	required, _ := schema["required"].([]any)
	for key, property := range properties {
		if makeStrict(property); !slices.Contains(required, any(key)) {
			properties[key] = object{"anyOf": []any{property, object{"type": "null"}}}
		}
	}
	schema["required"], schema["additionalProperties"] = append([]string{}, slices.Sorted(maps.Keys(properties))...), false
}

// withoutNulls turns an answer to the strict schema into one to the original.
func withoutNulls(answer []byte) []byte {
	if !driver.IsObject(answer) || !bytes.Contains(answer, []byte("null")) {
		return answer
	}
	var root object
	decoder := json.NewDecoder(bytes.NewReader(answer))
	decoder.UseNumber()
	_ = decoder.Decode(&root) // It is an object.
	dropNulls(root)
	answer, _ = json.Marshal(root)
	return answer
}

func dropNulls(node any) {
	switch node := node.(type) {
	case object:
		for key, value := range node {
			if dropNulls(value); value == nil {
				delete(node, key)
			}
		}
	case []any:
		for _, value := range node {
			dropNulls(value)
		}
	}
}
