package v1alpha1

// Provider is a kind of agent program.
// +kubebuilder:validation:Enum=claude;codex;gemini;antigravity;grok;cursor;command
type Provider string

// The providers.
const (
	ProviderClaude      Provider = "claude"
	ProviderCodex       Provider = "codex"
	ProviderGemini      Provider = "gemini"
	ProviderAntigravity Provider = "antigravity"
	ProviderGrok        Provider = "grok"
	ProviderCursor      Provider = "cursor"
	ProviderCommand     Provider = "command"
)

// Providers lists every provider.
func Providers() []Provider {
	return []Provider{ProviderClaude, ProviderCodex, ProviderGemini, ProviderAntigravity, ProviderGrok, ProviderCursor, ProviderCommand}
}

// MayReportCost is false for a provider that never says what a call cost in dollars.
func (p Provider) MayReportCost() bool {
	return p == ProviderClaude || p == ProviderGrok || p == ProviderCommand
}

// Tier is a class of model.
// +kubebuilder:validation:Enum=HIGH;MEDIUM;LOW
type Tier string

// The tiers.
const (
	TierHigh   Tier = "HIGH"
	TierMedium Tier = "MEDIUM"
	TierLow    Tier = "LOW"
)

// Permissions says how much an agent may do.
// +kubebuilder:validation:Enum=workspace;full
type Permissions string

// The permission levels.
const (
	PermissionsWorkspace Permissions = "workspace"
	PermissionsFull      Permissions = "full"
)

// CostMode trades model strength for cost.
// +kubebuilder:validation:Enum=normal;economy
type CostMode string

// The cost modes.
const (
	CostNormal  CostMode = "normal"
	CostEconomy CostMode = "economy"
)

// Route says which program and model run an agent call.
type Route struct {
	// Provider is the agent program. The default is claude.
	// +optional
	Provider Provider `json:"provider,omitempty"`
	// Model is a model's name, a tier (HIGH, MEDIUM, LOW), or "inherit" for the program's own default.
	// Without it, the role's tier decides.
	// +optional
	// +kubebuilder:validation:MaxLength=200
	// +kubebuilder:validation:Pattern=`^[^-\s][^\r\n]*$`
	Model string `json:"model,omitempty"`
	// Command is the program and arguments of the command provider. No shell reads it.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=100
	Command []string `json:"command,omitempty"`
	// Permissions is workspace (the default: edit the worktree, and run read-only commands, the checks and
	// allow) or full (anything).
	// +optional
	Permissions Permissions `json:"permissions,omitempty"`
	// Allow lists further commands that the agent may run, each with any arguments, such as "go build".
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=100
	// +kubebuilder:validation:items:MinLength=1
	Allow []string `json:"allow,omitempty"`
}

// RoleRoute is the route of one role. What it leaves out comes from the team's agent.
type RoleRoute struct {
	Route `json:",inline"`
	// Agent is the name of one of your Claude Code agents, which then runs this role.
	// +optional
	// +kubebuilder:validation:MaxLength=200
	// +kubebuilder:validation:Pattern=`^[^-\s][^\r\n]*$`
	Agent string `json:"agent,omitempty"`
	// Instructions are added to this role's prompt.
	// +optional
	// +kubebuilder:validation:MaxLength=65536
	Instructions string `json:"instructions,omitempty"`
}

// ExecSlot is one kind of agent for the exec tasks that name neither a role nor a provider.
type ExecSlot struct {
	// Role is the role that such a task gets. The default is executor.
	// +optional
	// +kubebuilder:validation:MaxLength=63
	Role string `json:"role,omitempty"`
	// Provider overrides the role's provider.
	// +optional
	Provider Provider `json:"provider,omitempty"`
	// Count caps how many tasks run in this slot at once. Without it there is no cap.
	// +optional
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=100
	Count int32 `json:"count,omitempty"`
}

// TierModels names a model for each tier.
type TierModels struct {
	// +optional
	// +kubebuilder:validation:Pattern=`^[^-\s][^\r\n]*$`
	High string `json:"HIGH,omitempty"`
	// +optional
	// +kubebuilder:validation:Pattern=`^[^-\s][^\r\n]*$`
	Medium string `json:"MEDIUM,omitempty"`
	// +optional
	// +kubebuilder:validation:Pattern=`^[^-\s][^\r\n]*$`
	Low string `json:"LOW,omitempty"`
}

// Routing is everything that decides which agent runs a task.
type Routing struct {
	// Agent is the default route.
	// +optional
	// +kubebuilder:default={provider: claude}
	Agent Route `json:"agent,omitzero"`
	// Roles maps a role, or an alias of one, to its route.
	// +optional
	// +kubebuilder:validation:MaxProperties=40
	Roles map[string]RoleRoute `json:"roles,omitempty"`
	// Exec lists the agents for exec tasks that name neither a role nor a provider. No other stage is affected.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=20
	Exec []ExecSlot `json:"exec,omitempty"`
	// TierModels names the models of the tiers. Claude's defaults are opus, sonnet and haiku.
	// +optional
	TierModels TierModels `json:"tierModels,omitzero"`
	// CostMode economy lowers each role by one tier, and verify never below MEDIUM.
	// +optional
	// +kubebuilder:default=normal
	CostMode CostMode `json:"costMode,omitempty"`
}
