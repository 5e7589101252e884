package node

import (
	"slices"

	"github.com/corral-nri/corral/internal/placed"
	"github.com/corral-nri/corral/internal/target"
)

// appendReleased adds the targets that leave a pod as if corral had never been there.
func (l layer) appendReleased(targets []target.Target, p *placed.Pod) []target.Target {
	follows := ownsCgroup(p) && !slices.ContainsFunc(p.Sandboxes, func(s placed.Sandbox) bool { return hasLeftAlone(&s) })
	for s, c := range p.All() {
		t := bareTarget(s, c)
		if !t.LeftAlone {
			t.Follows = follows
			t.CPUs = l.Layout.Online().PreferWithin(s.Allowed)
			t.Mems = l.unboundMems(c)
			t.EndsRealTime = c.RealTime && c.Started
		}
		targets = append(targets, t)
	}
	for i := range p.Sandboxes {
		s := &p.Sandboxes[i]
		helper := target.Target{Follows: follows}
		if !leavesHelpersAlone(s) {
			helper.CPUs = l.Layout.Online().PreferWithin(s.Allowed)
		}
		targets = appendHelpers(targets, s, &helper)
	}
	if p.Cgroup.Dir == "" {
		return targets
	}
	t := barePodTarget(p)
	t.RestoreCPUs = ownsCgroup(p)
	if !t.RuntimeTunes {
		t.Quota = likelyQuota(p)
	}
	return append(targets, t)
}

// likelyQuota is a release's last resort for a pod whose quota was never seen.
// The kubelet sets one only if every container has a limit.
func likelyQuota(p *placed.Pod) int64 {
	var sum, atCreation int64
	lifted := false
	for s, c := range p.All() {
		if c.Quota <= 0 {
			return 0
		}
		sum += c.Quota
		atCreation = s.CgroupQuota()
		lifted = lifted || c.Exclusive()
	}
	if !lifted {
		return 0
	}
	return max(sum, atCreation)
}
