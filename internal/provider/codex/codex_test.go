package codex

import (
	"encoding/json"
	"testing"
	"time"

	"crewctl.dev/crewctl/internal/provider/driver"
)

func TestStrictSchemaReachesEveryObject(t *testing.T) {
	schema, err := strictSchema([]byte(`{"type":"object","properties":{"list":{"type":"array","items":
		{"type":"object","properties":{"a":{"type":"string"},"b":{"type":"integer"}},"required":["a"]}}},"required":["list"]}`))
	const want = `{"additionalProperties":false,"properties":{"list":{"items":{"additionalProperties":false,"properties":` +
		`{"a":{"type":"string"},"b":{"anyOf":[{"type":"integer"},{"type":"null"}]}},"required":["a","b"],"type":"object"},` +
		`"type":"array"}},"required":["list"],"type":"object"}`
	if got, _ := json.Marshal(schema); err != nil || string(got) != want {
		t.Errorf("got %s, %v", got, err)
	}
	if got := withoutNulls([]byte(`{"list":[{"a":"null","b":null}],"n":12345678901234567890}`)); string(got) != `{"list":[{"a":"null"}],"n":12345678901234567890}` {
		t.Errorf("got %s", got)
	}
}

func TestUntilReset(t *testing.T) {
	now := time.Date(2030, time.March, 1, 14, 0, 0, 0, time.FixedZone("", 3600))
	for reason, want := range map[string]time.Duration{
		"Try again at 2:29 PM.": 30 * time.Minute, "or try again at Mar 3rd, 2030 1:59 PM.": 48 * time.Hour,
		"Try again at 9:00 AM.": 0, "Try again later.": 0,
	} {
		if got := untilReset(reason, now); got != want {
			t.Errorf("%q: got %s", reason, got)
		}
	}
}

func TestOnlyARealShellIsUnwrapped(t *testing.T) {
	dir := t.TempDir()
	p := policy{Permit: driver.Request{Dir: dir, Checks: []string{"make 'a b'"}}.Permit()}
	for command, want := range map[string]bool{
		`/bin/bash -lc "make 'a b'"`: true, `/usr/bin/zsh -c 'make '"'a b'"`: true,
		`./bash -lc "make 'a b'"`: false, dir + `/bash -lc "make 'a b'"`: false, `/usr/bin/python3 -c "make 'a b'"`: false,
		`/bin/bash -c 'rm x' "make 'a b'"`: false,
	} {
		if got := p.Runs(p.shellLine(command)); got != want {
			t.Errorf("%s runs: %v", command, got)
		}
	}
}
