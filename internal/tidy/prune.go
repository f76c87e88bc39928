package tidy

import (
	"context"
	"errors"
	"fmt"

	"k8s.io/apimachinery/pkg/types"

	"crewctl.dev/crewctl/api/v1alpha1"
	"crewctl.dev/crewctl/internal/runnerdir"
	"crewctl.dev/crewctl/internal/text"
	"crewctl.dev/crewctl/internal/workspace"
)

// Pruner deletes teams that have ended, and removes the refs of those that are gone.
type Pruner struct {
	Tidier
	// Force also drops work that no branch or tag has.
	Force bool
	// Objection returns why a Team has to stay, or "".
	Objection func(*v1alpha1.Team) string
	// Delete deletes a Team if it is still as given, and waits until it is gone.
	Delete func(context.Context, *v1alpha1.Team) error
}

// Prune prunes one team, given all its runs. They must be listed first, so that a run which starts meanwhile is not
// among them.
func (p *Pruner) Prune(ctx context.Context, key types.NamespacedName, runs []runnerdir.Run) error {
	team, err := p.Team(ctx, key)
	if err != nil {
		p.Kept(fmt.Sprintf("team %s, which cannot be read: %v", key.Name, err))
		return nil
	}
	if team != nil {
		if why := p.Objection(team); why != "" {
			p.Kept(fmt.Sprintf("team %s, which %s", key.Name, why))
			return nil
		}
	}
	var held []heldRun
	for _, run := range runs {
		repository, err := workspace.Open(run.Repository, p.Env)
		if err == nil {
			defer repository.Close()
			held = append(held, heldRun{run, repository.Run(run.Team, run.ID)})
		} else if !p.Force || !missing(run.Repository) {
			return fmt.Errorf("%w; if it has gone for good, --force goes on without it", err)
		} else {
			held = append(held, heldRun{record: run})
		}
	}
	if team != nil {
		if precious, err := p.keepsWork(key.Name, held); precious || err != nil {
			return err
		}
		if !p.DryRun {
			if err := p.Delete(ctx, team); err != nil {
				return err
			}
		}
		p.did("deleted", "delete", "team %s (%s)", key.Name, team.Status.Phase)
	}
	// Removing a worktree saves what is still in it, so the refs are looked at again after that.
	err = p.cleanTeam(ctx, key)
	if precious, lookErr := p.keepsWork(key.Name, held); precious || lookErr != nil {
		return errors.Join(err, lookErr)
	}
	for _, run := range held {
		err = errors.Join(err, p.forget(run))
	}
	return err
}

// heldRun is a run with its repository open. git is nil if the repository is gone.
type heldRun struct {
	record runnerdir.Run
	git    *workspace.Run
}

// keepsWork reports, and says so, whether the runs hold work that must not be dropped.
func (p *Pruner) keepsWork(team string, runs []heldRun) (bool, error) {
	if p.Force {
		return false, nil
	}
	var refs []string
	for _, run := range runs {
		sole, err := run.git.SoleCopies()
		if err != nil {
			return true, err
		}
		refs = append(refs, sole...)
	}
	if len(refs) > 0 {
		p.Kept(fmt.Sprintf("%s, whose saved work is on no branch (%s); --force drops it", team, text.List(refs, 3)))
	}
	return len(refs) > 0, nil
}

func (p *Pruner) forget(run heldRun) error {
	if run.git != nil {
		refs, err := run.git.Refs()
		if err == nil && !p.DryRun {
			err = run.git.Forget()
		}
		if err != nil {
			return err
		}
		p.did("removed", "remove", "%s of run %s of team %s", text.Count(len(refs), "ref"), run.record.ID, run.record.Team)
	}
	if p.DryRun {
		return nil
	}
	return run.record.Forget()
}
