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

// RemainingUSD returns what is left of a dollar budget, at least a cent; or 0 if there is no such budget.
func RemainingUSD(budget v1alpha1.Budget, usage v1alpha1.Usage) float64 {
	if budget.USD == nil {
		return 0
	}
	return max(*budget.USD-orZero(usage.USD), 0.01)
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
