package cli

import (
	"context"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"crewctl.dev/crewctl/internal/journal"
	"crewctl.dev/crewctl/internal/text"
)

// eventsInterval is how often a follower looks at the event log.
const eventsInterval = 100 * time.Millisecond

func (a *app) eventsCommand() *cobra.Command {
	var follow bool
	var asJSON jsonFlag
	command := &cobra.Command{
		Use:   "events [TEAM]",
		Short: "Print what has happened in a team",
		Args:  cobra.MaximumNArgs(1),
		RunE: func(command *cobra.Command, args []string) error {
			return a.events(command.Context(), args, follow, bool(asJSON))
		},
	}
	command.Flags().BoolVarP(&follow, "follow", "f", false, "go on until the team is at rest")
	asJSON.add(command)
	return command
}

func (a *app) events(ctx context.Context, args []string, follow, asJSON bool) error {
	c, team, err := a.openLikelyTeam(ctx, args)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	rested := make(chan error, 1)
	if follow = follow && !settled(team); follow {
		go func() {
			_, err := c.awaitRest(ctx, team, nil)
			rested <- err
		}()
	}
	var offset int64
	var ended error
	for {
		var events []journal.Event
		if events, offset, err = journal.ReadEvents(c.home.Dir, team.Namespace, team.Name, offset); err != nil {
			return err
		}
		for _, event := range events {
			if !asJSON {
				a.printf("%s", describeEvent(event))
			} else if err := a.printJSON(event); err != nil {
				return err
			}
		}
		if !follow {
			return ended
		}
		select {
		case ended = <-rested:
			follow = false
		default:
		}
		// The last look is a moment after the status, which is written before its event.
		time.Sleep(eventsInterval)
	}
}

func describeEvent(event journal.Event) string {
	return fmt.Sprintf("%s  %-7s  %s", timestamp(event.Time), text.Line(event.Type, 20),
		text.Line(clause(event.Object, event.Reason, event.Message), 2*maxLine))
}
