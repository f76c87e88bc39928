package provider

import (
	"fmt"

	"crewctl.dev/crewctl/api/v1alpha1"
	"crewctl.dev/crewctl/internal/provider/claude"
	"crewctl.dev/crewctl/internal/provider/command"
	"crewctl.dev/crewctl/internal/provider/driver"
)

func adapterFor(provider v1alpha1.Provider) (driver.Adapter, error) {
	switch provider {
	case v1alpha1.ProviderClaude:
		return claude.Adapter{}, nil
	case v1alpha1.ProviderCommand:
		return command.Adapter{}, nil
	default:
		return nil, fmt.Errorf("unknown provider %q", provider)
	}
}
