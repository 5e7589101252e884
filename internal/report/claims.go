package report

import (
	"cmp"
	"slices"

	"github.com/corral-nri/corral/internal/placed"
	"github.com/corral-nri/corral/internal/status"
)

func groupsOf(view *placed.Node) []status.Group {
	var groups []status.Group
	for _, g := range view.Allocator.Groups() {
		group := status.Group{
			Device:         g.Device,
			Socket:         g.Socket,
			CPUs:           g.CPUs,
			ThreadsPerCore: g.ThreadsPerCore,
			Free:           view.Allocator.FreeIn(g),
		}
		if g.NUMANode >= 0 {
			group.NUMANode = new(g.NUMANode)
		}
		groups = append(groups, group)
	}
	return groups
}

func claimsOf(view *placed.Node) []status.Claim {
	if len(view.Claims) == 0 {
		return nil
	}
	users := usersOfClaims(view)
	claims := make([]status.Claim, len(view.Claims))
	for i, c := range view.Claims {
		claims[i] = status.Claim{
			Namespace:  c.Namespace,
			Name:       c.Name,
			UID:        c.UID,
			PodUIDs:    c.PodUIDs,
			Pool:       c.Grant.Request().Pool,
			CPUs:       c.Grant.CPUs(),
			Idle:       c.Grant.IdleSiblings(),
			NUMANodes:  c.Grant.Nodes(),
			L3Caches:   c.Grant.Caches(),
			Containers: users[c.UID],
		}
	}
	slices.SortFunc(claims, func(a, b status.Claim) int {
		return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name), cmp.Compare(a.UID, b.UID))
	})
	return claims
}

// usersOfClaims returns the containers that run on each claim, by its UID.
func usersOfClaims(view *placed.Node) map[string][]status.Name {
	users := map[string][]status.Name{}
	for _, p := range view.Pods {
		for s, c := range p.All() {
			for _, uid := range c.Grant.Claims() {
				users[uid] = append(users[uid], status.Name{Namespace: s.Namespace, Pod: s.Name, Name: c.Name})
			}
		}
	}
	for _, names := range users {
		slices.SortFunc(names, func(a, b status.Name) int { return cmp.Compare(a.String(), b.String()) })
	}
	return users
}

// namesOfClaims returns each claim's name by its UID.
func namesOfClaims(view *placed.Node) map[string]string {
	names := make(map[string]string, len(view.Claims))
	for _, c := range view.Claims {
		names[c.UID] = c.Name
	}
	return names
}
