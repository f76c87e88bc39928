package claude

import (
	"io"
	"strings"
	"testing"
	"time"

	"crewctl.dev/crewctl/api/v1alpha1"
	"crewctl.dev/crewctl/internal/proc"
	"crewctl.dev/crewctl/internal/provider/driver"
)

const (
	started = `{"type":"system","subtype":"init","session_id":"s"}` + "\n"
	success = `{"type":"result","subtype":"success","num_turns":1,"result":"Done."`
)

func replay(lines string, ending driver.Ending) driver.Conclusion {
	s := newStream(unheard(), policy{})
	s.now = func() time.Time { return time.Unix(1000, 0) }
	for line := range strings.Lines(lines) {
		s.parse([]byte(line))
	}
	return s.conclude(ending)
}

func TestOnlyAWholeResultSucceeds(t *testing.T) {
	for name, c := range map[string]struct {
		lines  string
		ending driver.Ending
		want   v1alpha1.Outcome
	}{
		"whole":           {lines: started + success + `}`, want: v1alpha1.OutcomeSucceeded},
		"among noise":     {lines: "warning\n[]\n" + started + `{"type":"new","message":3}` + "\n" + success + `}`, want: v1alpha1.OutcomeSucceeded},
		"lingered":        {started + success + `}`, driver.Ending{Exit: proc.Exit{Code: 143}, Stopped: true}, v1alpha1.OutcomeSucceeded},
		"crashed":         {started + success + `}`, driver.Ending{Exit: proc.Exit{Code: 1}}, v1alpha1.OutcomeFailed},
		"no output":       {want: v1alpha1.OutcomeStartFailed},
		"no result":       {lines: started, want: v1alpha1.OutcomeFailed},
		"half a result":   {lines: started + success, want: v1alpha1.OutcomeFailed},
		"mistyped result": {lines: started + success + `,"is_error":"yes"}`, want: v1alpha1.OutcomeFailed},
		"SIGINT":          {lines: started + success + `,"is_error":true,"terminal_reason":"aborted_tools"}`, want: v1alpha1.OutcomeFailed},
		"slash command":   {lines: started + `{"type":"result","subtype":"success","num_turns":0,"result":"Compacted"}`, want: v1alpha1.OutcomeFailed},
		"stopped by hook": {lines: started + success + `,"terminal_reason":"hook_stopped"}`, want: v1alpha1.OutcomeFailed},
	} {
		if got := replay(c.lines, c.ending); got.Outcome != c.want || got.Usage != (v1alpha1.Usage{}) {
			t.Errorf("%s: got %+v, want %s with no usage", name, got, c.want)
		}
	}
}

func TestUsageLimitLastsUntilItsReset(t *testing.T) {
	got := replay(started+`{"type":"rate_limit_event","rate_limit_info":{"status":"rejected","resetsAt":4600}}
		{"type":"assistant","error":"rate_limit"}
		{"type":"result","subtype":"success","is_error":true,"api_error_status":429}`, driver.Ending{Exit: proc.Exit{Code: 1}})
	if got.Outcome != v1alpha1.OutcomeRateLimited || got.RetryAfter != time.Hour {
		t.Errorf("got %+v", got)
	}
}

func TestRetriesAreNoSignOfLife(t *testing.T) {
	s := newStream(unheard(), policy{})
	got := s.parse([]byte(`{"type":"system","subtype":"api_retry","attempt":2,"error_status":500,"error":"server_error"}`))
	if got != (driver.Signal{Started: true}) {
		t.Errorf("got %+v", got)
	}
}

func unheard() driver.Request {
	return driver.Request{Log: io.Discard, OnUsage: func(v1alpha1.Usage) {}, OnSession: func(string) {}}
}
