package cli

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/spf13/cobra"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"crewctl.dev/crewctl/api/v1alpha1"
	"crewctl.dev/crewctl/internal/runnerdir"
	"crewctl.dev/crewctl/internal/text"
	"crewctl.dev/crewctl/internal/tidy"
)

func (a *app) pruneCommand() *cobra.Command {
	var dryRun, force, all bool
	command := &cobra.Command{
		Use:   "prune [TEAM... | --all]",
		Short: "Delete teams that have ended, and remove their saved refs",
		Long: "Delete the teams of this session's scope that have ended, and remove the refs under refs/crewctl/ of these and of\n" +
			"teams that were deleted before. Result branches always stay. A team whose refs hold work that is on no branch or\n" +
			"tag, such as that of a failed attempt, is kept unless --force is given.",
		Example: "  crewctl prune --dry-run\n  crewctl prune demo --force",
		RunE: func(command *cobra.Command, args []string) error {
			if all && len(args) > 0 {
				return usagef("give names or --all, not both")
			}
			ctx := command.Context()
			return a.withTidier(ctx, dryRun, "nothing to prune", func(c *connection, t *tidy.Tidier) error {
				return a.prune(ctx, c, args, all || len(args) > 0, &tidy.Pruner{
					Tidier: *t, Force: force, Delete: c.deleteUnchanged,
					Objection: func(team *v1alpha1.Team) string { return a.objectToPruning(team, all || len(args) > 0) },
				})
			})
		},
	}
	command.Flags().BoolVar(&dryRun, "dry-run", false, "say what would be done, and change nothing")
	command.Flags().BoolVar(&force, "force", false, "also drop saved work that is on no branch or tag")
	command.Flags().BoolVar(&all, "all", false, "the ended teams of every scope in the namespace")
	return command
}

func (a *app) prune(ctx context.Context, c *connection, args []string, anyScope bool, pruner *tidy.Pruner) error {
	runsOf := map[string][]runnerdir.Run{}
	var failures error
	// With no store, nothing says that a run is over.
	if c != nil {
		var runs []runnerdir.Run
		runs, failures = runnerdir.Runs(pruner.StateDir)
		teams, err := a.teams(ctx, c)
		if err != nil {
			return err
		}
		for _, team := range teams {
			runsOf[team.Name] = nil
			if len(args) > 0 && live(team) && slices.ContainsFunc(args, func(arg string) bool { return teamName(arg) == team.Name }) {
				return usagef("team %s has not ended; end it first with: %s", team.Name, commandFor("cancel", team))
			}
		}
		for _, run := range keep(runs, func(run runnerdir.Run) bool {
			return run.Namespace == a.namespace && (anyScope || run.Scope == a.scope())
		}) {
			runsOf[run.Team] = append(runsOf[run.Team], run)
		}
	}
	names := slices.Collect(maps.Keys(runsOf))
	if len(args) > 0 {
		names = nil
	}
	for _, arg := range args {
		if _, known := runsOf[teamName(arg)]; !known {
			return usagef("there is no team %q here, and no refs of one", text.Head(arg, 100))
		}
		names = append(names, teamName(arg))
	}
	slices.Sort(names)
	for _, name := range slices.Compact(names) {
		if ctx.Err() != nil {
			return ctx.Err()
		}
		if err := pruner.Prune(ctx, client.ObjectKey{Namespace: a.namespace, Name: name}, runsOf[name]); err != nil {
			failures = errors.Join(failures, fmt.Errorf("team %s: %w", name, err))
		}
	}
	return failures
}

func (a *app) objectToPruning(team *v1alpha1.Team, anyScope bool) string {
	switch {
	case !team.Current() || !team.Status.Phase.Ended():
		return "has not ended"
	case !anyScope && !a.inScope(team):
		return "is another scope's; name it, or give --all"
	}
	for _, entry := range team.ManagedFields {
		if isGitOps(entry.Manager) {
			return entry.Manager + " would make and run again; remove it from git first"
		}
	}
	return ""
}

// deleteUnchanged fails if a team was retried or run again since it was read.
func (c *connection) deleteUnchanged(ctx context.Context, team *v1alpha1.Team) error {
	if err := c.Delete(ctx, team, client.Preconditions{UID: &team.UID, ResourceVersion: &team.ResourceVersion}); err != nil {
		return client.IgnoreNotFound(err)
	}
	return c.observe(ctx, team, func(latest client.Object) bool { return latest == nil })
}
