package v1alpha1

import "time"

// Duration is a length of time, such as 90s, 30m or 1h30m.
// +kubebuilder:validation:Pattern=`^([0-9]{1,5}(\.[0-9]{1,3})?(ms|s|m|h)){1,4}$`
// +kubebuilder:validation:MaxLength=48
// +kubebuilder:validation:XValidation:rule="self.matches('[1-9]')",message="must be longer than zero"
type Duration string

// Or returns the duration, or fallback when none is set.
func (d Duration) Or(fallback time.Duration) time.Duration {
	if parsed, err := time.ParseDuration(string(d)); err == nil {
		return parsed
	}
	return fallback
}

// Stage is a step of the pipeline.
type Stage string

// The stages, in order. Fix leads back to exec.
const (
	StagePlan     Stage = "plan"
	StagePRD      Stage = "prd"
	StageExec     Stage = "exec"
	StageVerify   Stage = "verify"
	StageFix      Stage = "fix"
	StageComplete Stage = "complete"
)

// Usage is what agent calls consumed. A figure that no provider reported is absent, not zero.
type Usage struct {
	// USD is the cost in US dollars.
	// +optional
	USD *float64 `json:"usd,omitempty"`
	// Tokens counts input and output tokens.
	// +optional
	Tokens *int64 `json:"tokens,omitempty"`
	// UnpricedCalls counts the agent calls that reported no cost, and so are missing from usd.
	// +optional
	UnpricedCalls int32 `json:"unpricedCalls,omitempty"`
}

// Plus returns the sum of two usages.
func (u Usage) Plus(other Usage) Usage {
	return Usage{USD: sum(u.USD, other.USD), Tokens: sum(u.Tokens, other.Tokens), UnpricedCalls: u.UnpricedCalls + other.UnpricedCalls}
}

// Minus returns what u has beyond another usage.
func (u Usage) Minus(other Usage) Usage {
	return Usage{USD: excess(u.USD, other.USD), Tokens: excess(u.Tokens, other.Tokens), UnpricedCalls: max(0, u.UnpricedCalls-other.UnpricedCalls)}
}

func excess[N int64 | float64](a, b *N) *N {
	// Dollars that were summed in another order may differ in their last digits.
	const rounding = 1e-7
	switch {
	case a == nil || b == nil:
		return a
	case float64(*a-*b) > rounding:
		return new(*a - *b)
	}
	return nil
}

func sum[N int64 | float64](a, b *N) *N {
	if a == nil || b == nil {
		if a == nil {
			return b
		}
		return a
	}
	return new(*a + *b)
}

// Handoff is what one stage leaves for the later ones.
type Handoff struct {
	// +optional
	Decided []string `json:"decided,omitempty"`
	// +optional
	Rejected []string `json:"rejected,omitempty"`
	// +optional
	Risks []string `json:"risks,omitempty"`
	// +optional
	Files []string `json:"files,omitempty"`
	// +optional
	Remaining []string `json:"remaining,omitempty"`
}
