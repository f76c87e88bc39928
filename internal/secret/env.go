package secret

import (
	"fmt"
	"slices"

	"crewctl.dev/crewctl/api/v1alpha1"
	"crewctl.dev/crewctl/internal/proc"
)

// Environment returns base with a team's variables, and the secrets in that. A variable whose source is not set is left
// out, and reported.
func Environment(base []string, variables []v1alpha1.EnvVar) (env []string, secrets *Set, err error) {
	env = slices.Clone(base)
	var byReference []string
	for _, variable := range variables {
		if variable.FromEnv == "" {
			env = append(env, variable.Name+"="+variable.Value)
		} else if value := proc.Getenv(base, variable.FromEnv); value != "" {
			env, byReference = append(env, variable.Name+"="+value), append(byReference, variable.Name)
		} else if err == nil {
			err = fmt.Errorf("env %s comes from %s, which is not set; export it, or remove the entry", variable.Name, variable.FromEnv)
		}
	}
	return env, FromEnviron(env, byReference...), err
}
