package team

import (
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"crewctl.dev/crewctl/api/v1alpha1"
)

// rival returns the team that this one gave way to or, if it has yet to start, a live one with the same goal.
func (r *Reconciler) rival(team *v1alpha1.Team, repository string) *v1alpha1.Team {
	if conflict := team.Status.Conflict; conflict != nil {
		return r.View.Team(types.NamespacedName{Namespace: team.Namespace, Name: conflict.Team})
	}
	goal := strings.TrimSpace(team.Spec.Goal)
	if team.Status.RunID != "" || goal == "" {
		return nil
	}
	for _, other := range r.View.Teams() {
		if other.Namespace != team.Namespace || other.UID == team.UID {
			continue
		}
		other = r.latest(client.ObjectKeyFromObject(other), other)
		status := &other.Status
		live := status.RunID != "" && status.Conflict == nil && !status.Phase.Ended() && !status.Cancelled && other.DeletionTimestamp == nil
		if live && strings.TrimSpace(status.Goal) == goal && status.Repository.URL == repository {
			return other
		}
	}
	return nil
}

// corruptChildren returns the paths of the unreadable objects that are, or may be, this team's.
func (r *Reconciler) corruptChildren(team *v1alpha1.Team, tasks []*v1alpha1.Task) (paths []string) {
	for _, corrupt := range r.Corrupt {
		if corrupt.Object.Namespace != team.Namespace {
			continue
		}
		// A generated name begins with its team's. A person's may be anything, but then the team is a task short.
		namedFor := ""
		for _, other := range r.View.Teams() {
			if other.Namespace == team.Namespace && strings.HasPrefix(corrupt.Object.Name, other.Name+"-") && len(other.Name) > len(namedFor) {
				namedFor = other.Name
			}
		}
		work := slices.DeleteFunc(slices.Clone(tasks), func(task *v1alpha1.Task) bool { return !task.IsWork() })
		if namedFor == team.Name || len(work) < int(team.Status.Tasks.Total) {
			paths = append(paths, corrupt.Path)
		}
	}
	return paths
}
