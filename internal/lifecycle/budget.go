package lifecycle

import (
	"fmt"
	"time"

	"crewctl.dev/crewctl/api/v1alpha1"
)

// Overspent says which part of a budget the usage has reached, or "".
func Overspent(budget v1alpha1.Budget, usage v1alpha1.Usage) string {
	switch {
	case budget.USD != nil && orZero(usage.USD) >= *budget.USD:
		return fmt.Sprintf("$%.2f of $%.2f is spent", orZero(usage.USD), *budget.USD)
	case budget.Tokens != nil && orZero(usage.Tokens) >= *budget.Tokens:
		return fmt.Sprintf("%d of %d tokens are used", orZero(usage.Tokens), *budget.Tokens)
	}
	return ""
}

// Share returns the dollars that a new call may spend, so that all calls together stay within the budget: holders
// others have reserved some, and up to peers run side by side. A share of 0 is no cap, for no such budget or no peers.
// enough is false while the call has to wait.
func Share(budget v1alpha1.Budget, spent v1alpha1.Usage, reserved float64, holders, peers int) (share float64, enough bool) {
	const cent = 0.01
	if Overspent(budget, spent) != "" {
		return 0, false
	}
	if budget.USD == nil || peers == 0 {
		return 0, true
	}
	left := *budget.USD - orZero(spent.USD)
	share = min(left/float64(peers), (left-reserved)/float64(max(1, peers-holders)))
	return max(share, cent), share >= cent || holders == 0
}

// AtLeast returns, of each figure, the greater.
func AtLeast(a, b v1alpha1.Usage) v1alpha1.Usage {
	return v1alpha1.Usage{USD: greater(a.USD, b.USD), Tokens: greater(a.Tokens, b.Tokens), UnpricedCalls: max(a.UnpricedCalls, b.UnpricedCalls)}
}

func greater[N int64 | float64](a, b *N) *N {
	if a == nil || b != nil && *b > *a {
		return b
	}
	return a
}

// Active returns how long a run has been active.
func Active(status *v1alpha1.TeamStatus, now time.Time) time.Duration {
	active := time.Duration(status.ActiveMillis) * time.Millisecond
	if status.ActiveSince != nil {
		active += max(0, now.Sub(status.ActiveSince.Time))
	}
	return active
}

func orZero[N int64 | float64](n *N) N {
	if n == nil {
		return 0
	}
	return *n
}
