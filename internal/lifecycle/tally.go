package lifecycle

import (
	"math"
	"slices"
	"time"

	"crewctl.dev/crewctl/api/v1alpha1"
)

// quarantineAfter is how many different tasks a worker may fail.
const quarantineAfter = 2

// Tally sums up the attempts of a run. The binder keeps one up to date and the Team controller makes one afresh, so
// both judge budgets, rate limits and quarantine alike.
type Tally struct {
	// Dollars are kept as whole billionths, so that the sum does not depend on the order of its terms.
	nanoUSD, tokens     int64
	withUSD, withTokens int
	unpriced            int32
	failedTasks         map[string]int
	limitedUntil        map[v1alpha1.Provider]time.Time
}

// NewTally returns an empty tally.
func NewTally() *Tally {
	return &Tally{failedTasks: map[string]int{}, limitedUntil: map[v1alpha1.Provider]time.Time{}}
}

// Add counts a task's status.
func (t *Tally) Add(status *v1alpha1.TaskStatus) {
	t.count(status, 1)
	for i := range status.Attempts {
		if attempt := &status.Attempts[i]; attempt.RetryAt != nil && attempt.RetryAt.After(t.limitedUntil[attempt.Provider]) {
			t.limitedUntil[attempt.Provider] = attempt.RetryAt.Time
		}
	}
}

// Remove takes back what Add counted. A rate limit stays: it is the provider's, not the task's.
func (t *Tally) Remove(status *v1alpha1.TaskStatus) { t.count(status, -1) }

func (t *Tally) count(status *v1alpha1.TaskStatus, sign int) {
	if usd := status.Usage.USD; usd != nil {
		t.nanoUSD += int64(sign) * int64(math.Round(min(*usd, 1e6)*1e9))
		t.withUSD += sign
	}
	if tokens := status.Usage.Tokens; tokens != nil {
		t.tokens += int64(sign) * min(*tokens, 1e14)
		t.withTokens += sign
	}
	t.unpriced += int32(sign) * status.Usage.UnpricedCalls
	var workers []string
	for i := range status.Attempts {
		if attempt := &status.Attempts[i]; Counts(attempt.Outcome) && attempt.Lease == nil && attempt.Worker != v1alpha1.Lead &&
			!slices.Contains(workers, attempt.WorkerObject) {
			workers = append(workers, attempt.WorkerObject)
			t.failedTasks[attempt.WorkerObject] += sign
		}
	}
}

// Usage returns what a run has used, with what the status has on record: deleting a task does not bring its cost back.
func (t *Tally) Usage(team *v1alpha1.TeamStatus) v1alpha1.Usage {
	return AtLeast(t.OfTasks().Plus(team.RetiredUsage), team.Usage)
}

// OfTasks returns what the tasks that are counted have used.
func (t *Tally) OfTasks() v1alpha1.Usage {
	total := v1alpha1.Usage{UnpricedCalls: t.unpriced}
	if t.withUSD > 0 {
		total.USD = new(float64(t.nanoUSD) / 1e9)
	}
	if t.withTokens > 0 {
		total.Tokens = new(t.tokens)
	}
	return total
}

// Unfit reports whether the Worker with this object name has failed enough tasks to be quarantined.
func (t *Tally) Unfit(worker string) bool { return t.failedTasks[worker] >= quarantineAfter }

// LimitedUntil returns when the provider's rate limit ends. That is in the past when it has none.
func (t *Tally) LimitedUntil(provider v1alpha1.Provider) time.Time { return t.limitedUntil[provider] }

// NextReset returns the provider whose rate limit ends first after now, and when; or no provider.
func (t *Tally) NextReset(now time.Time) (provider v1alpha1.Provider, at time.Time) {
	for candidate, until := range t.limitedUntil {
		if until.After(now) && (provider == "" || until.Before(at) || until.Equal(at) && candidate < provider) {
			provider, at = candidate, until
		}
	}
	return provider, at
}
