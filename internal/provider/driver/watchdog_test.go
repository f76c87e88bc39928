package driver

import (
	"testing"
	"time"

	"crewctl.dev/crewctl/api/v1alpha1"
)

func TestWatchdog(t *testing.T) {
	const minute = time.Minute
	limits := Timeouts{Startup: 30 * time.Second, Nudge: 5 * minute, Silence: 10 * minute, Attempt: time.Hour}
	// Each agent says what is seen of it after running for a time.
	for name, c := range map[string]struct {
		agent          func(ran time.Duration) observation
		outcome        v1alpha1.Outcome
		quietAt, endAt time.Duration
	}{
		"never starts": {
			func(time.Duration) observation { return observation{cpu: time.Second} },
			v1alpha1.OutcomeStartFailed, 0, 30 * time.Second},
		"busy but never starts": {
			func(ran time.Duration) observation { return observation{cpu: ran} },
			v1alpha1.OutcomeStartFailed, 0, minute},
		"busy and starts late": {
			func(ran time.Duration) observation { return observation{started: ran >= minute, cpu: min(ran, minute)} },
			v1alpha1.OutcomeSilent, 6 * minute, 11 * minute},
		"falls silent": {
			func(ran time.Duration) observation { return observation{started: true, alive: ran <= minute} },
			v1alpha1.OutcomeSilent, 6 * minute, 11 * minute},
		"answers the nudge": {
			func(ran time.Duration) observation { return observation{started: true, alive: ran == 7*minute} },
			v1alpha1.OutcomeSilent, 5 * minute, 17 * minute},
		"only ticks over": {
			func(ran time.Duration) observation { return observation{started: true, cpu: ran / 200} },
			v1alpha1.OutcomeSilent, 5 * minute, 10 * minute},
		"computes": {
			func(ran time.Duration) observation { return observation{started: true, cpu: ran / 10} },
			v1alpha1.OutcomeTimedOut, 0, time.Hour},
	} {
		for _, sleep := range []time.Duration{0, 8 * time.Hour} {
			now := time.Unix(0, 0)
			dog := watchdog{limits: limits, last: c.agent(0)}
			dog.last.now, dog.last.cpu = now, 0
			var ran, quietAt time.Duration
			var got verdict
			for got.outcome == "" && ran < 2*time.Hour {
				ran, now = ran+limits.interval(), now.Add(limits.interval())
				o := c.agent(ran)
				o.now = now
				if got = dog.observe(o); got.quiet && quietAt == 0 {
					quietAt = ran
				}
				if ran == 2*limits.interval() {
					now = now.Add(sleep)
					o.now = now
					got = dog.observe(o)
				}
			}
			if got.outcome != c.outcome || quietAt != c.quietAt || ran != c.endAt {
				t.Errorf("%s, with a sleep of %s: quiet at %s, %s at %s", name, sleep, quietAt, got.outcome, ran)
			}
		}
	}
}
