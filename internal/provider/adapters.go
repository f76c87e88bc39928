package provider

import (
	"fmt"

	"crewctl.dev/crewctl/api/v1alpha1"
	"crewctl.dev/crewctl/internal/provider/antigravity"
	"crewctl.dev/crewctl/internal/provider/claude"
	"crewctl.dev/crewctl/internal/provider/codex"
	"crewctl.dev/crewctl/internal/provider/command"
	"crewctl.dev/crewctl/internal/provider/cursor"
	"crewctl.dev/crewctl/internal/provider/driver"
	"crewctl.dev/crewctl/internal/provider/gemini"
	"crewctl.dev/crewctl/internal/provider/grok"
)

func adapterFor(provider v1alpha1.Provider) (driver.Adapter, error) {
	switch provider {
	case v1alpha1.ProviderClaude:
		return claude.Adapter{}, nil
	case v1alpha1.ProviderCodex:
		return codex.Adapter{}, nil
	case v1alpha1.ProviderGemini:
		return gemini.Adapter{}, nil
	case v1alpha1.ProviderAntigravity:
		return antigravity.Adapter{}, nil
	case v1alpha1.ProviderGrok:
		return grok.Adapter{}, nil
	case v1alpha1.ProviderCursor:
		return cursor.Adapter{}, nil
	case v1alpha1.ProviderCommand:
		return command.Adapter{}, nil
	default:
		return nil, fmt.Errorf("unknown provider %q", provider)
	}
}
