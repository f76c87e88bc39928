package cli

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/client-go/util/jsonpath"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"crewctl.dev/crewctl/api/v1alpha1"
	"crewctl.dev/crewctl/internal/text"
)

func (a *app) waitCommand() *cobra.Command {
	var f filter
	var until string
	var timeout time.Duration
	command := &cobra.Command{
		Use:   "wait (TEAM | KIND NAME... | KIND/NAME...)",
		Short: "Wait for a team to come to rest, and exit as run does",
		Long: "Follow a team until it comes to rest, print its result, and exit as run does. Ctrl-C leaves the team running.\n" +
			"With --for, wait for a condition of any object, as kubectl does.",
		Example: "  crewctl wait demo\n  crewctl wait task api --team demo --for=jsonpath='{.status.phase}'=Complete",
		Args:    needsArgs("name the team to wait for"),
		RunE: func(command *cobra.Command, args []string) error {
			if _, notKind := parseKinds(args[0]); !strings.Contains(args[0], "/") && (notKind != nil || len(args) == 1 && f == filter{}) {
				args = append([]string{string(kindTeam)}, args...)
			}
			return withTimeout(command.Context(), timeout, func(ctx context.Context) error { return a.wait(ctx, args, f, until) })
		},
	}
	f.addFlags(command)
	command.Flags().StringVar(&until, "for", "", "delete, condition=TYPE[=STATUS] or jsonpath='{PATH}'[=VALUE]")
	timeoutFlag(command, &timeout)
	return command
}

func timeoutFlag(command *cobra.Command, timeout *time.Duration) {
	command.Flags().DurationVar(timeout, "timeout", 0, "stop waiting after this long, with exit code 1 (default: never)")
}

func withTimeout(ctx context.Context, timeout time.Duration, wait func(context.Context) error) error {
	if timeout < 0 {
		return usagef("--timeout must not be negative")
	} else if timeout == 0 {
		return wait(ctx)
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	err := wait(ctx)
	if err != nil && errors.Is(ctx.Err(), context.DeadlineExceeded) {
		return fmt.Errorf("timed out after %s; see why with: crewctl status", timeout)
	}
	return err
}

const untilDeleted = "delete"

func (a *app) wait(ctx context.Context, args []string, f filter, until string) error {
	targets, err := parseTargets(args)
	if err == nil {
		err = f.check(targets)
	}
	if err != nil {
		return err
	}
	met, err := parseCondition(until, targets)
	if err != nil {
		return err
	}
	c, objects, err := a.findAll(ctx, targets, f, until == untilDeleted)
	if err != nil {
		return err
	}
	if len(objects) == 0 && until != untilDeleted {
		return usagef("nothing matches, so there is nothing to wait for")
	}
	if met == nil {
		teams := make([]*v1alpha1.Team, len(objects))
		for i, object := range objects {
			teams[i] = object.(*v1alpha1.Team)
		}
		return a.followAll(ctx, c, teams)
	}
	for _, object := range objects {
		reached := false
		err := c.observe(ctx, object, func(latest client.Object) bool {
			reached = latest == nil && until == untilDeleted || latest != nil && met(latest)
			return reached || latest == nil
		})
		if err != nil {
			return err
		} else if !reached {
			return fmt.Errorf("%s was deleted", title(object))
		}
		a.printf("%s condition met", title(object))
	}
	return nil
}

// findAll connects, and returns the objects of targets. With missingOK, names that are not there are left out.
func (a *app) findAll(ctx context.Context, targets []target, f filter, missingOK bool) (c *connection, objects []client.Object, err error) {
	if c, err = a.open(ctx); errors.Is(err, errNoState) && (missingOK || len(targets[0].names) == 0) {
		return nil, nil, nil
	} else if err != nil {
		return nil, nil, err
	}
	for _, t := range targets {
		for i := range max(1, len(t.names)) {
			found, err := c.find(ctx, a.namespace, target{t.kind, t.names[i:min(i+1, len(t.names))]}, f)
			if err != nil && (!missingOK || !errors.As(err, &notFoundError{})) {
				return nil, nil, err
			}
			objects = append(objects, found...)
		}
	}
	return c, objects, nil
}

// parseCondition reads --for. With none it returns nil: teams are waited for until they are at rest.
func parseCondition(until string, targets []target) (met func(client.Object) bool, err error) {
	onlyTeams := len(targets) == 1 && targets[0].kind == kindTeam
	switch form, rest, _ := strings.Cut(until, "="); {
	case until == "" && onlyTeams:
		return nil, nil
	case until == untilDeleted:
		return func(client.Object) bool { return false }, nil
	case form == "condition" && onlyTeams:
		return parseTeamCondition(rest)
	case form == "jsonpath" && strings.Contains(rest, "}"):
		end := strings.Index(rest, "}") + 1
		want, compare := strings.CutPrefix(rest[end:], "=")
		path := jsonpath.New("--for").AllowMissingKeys(true)
		if err := path.Parse(rest[:end]); err != nil || !compare && want != "" {
			return nil, usagef("--for %q is not of the form jsonpath='{PATH}'[=VALUE]", text.Head(until, 200))
		}
		return func(object client.Object) bool {
			var content fields
			var got bytes.Buffer
			team, isTeam := object.(*v1alpha1.Team)
			return (!isTeam || team.Current()) && convert(object, &content) == nil && path.Execute(&got, content) == nil &&
				(compare && got.String() == want || !compare && got.Len() > 0)
		}, nil
	case !onlyTeams:
		return nil, usagef("for anything but teams, give --for=delete or --for=jsonpath='{.status.phase}'=PHASE")
	}
	return nil, usagef("--for %q: give delete, condition=TYPE[=STATUS] or jsonpath='{PATH}'[=VALUE]", text.Head(until, 200))
}

func parseTeamCondition(arg string) (func(client.Object) bool, error) {
	name, status, _ := strings.Cut(arg, "=")
	known := text.Nearest(name, []string{v1alpha1.ConditionReady, v1alpha1.ConditionReconciling, v1alpha1.ConditionStalled, v1alpha1.ConditionRerunNeeded})
	if !strings.EqualFold(name, known) {
		return nil, usagef("a team has no condition %q; did you mean %q?", text.Head(name, 100), known)
	}
	return func(object client.Object) bool {
		team := object.(*v1alpha1.Team)
		condition := meta.FindStatusCondition(team.Status.Conditions, known)
		return team.Current() && condition != nil && strings.EqualFold(string(condition.Status), cmp.Or(status, "True"))
	}, nil
}
