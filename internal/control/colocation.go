package control

import (
	"os"
	"reflect"
	"slices"
	"time"

	"github.com/corral-nri/corral/internal/host/tuning"
	"github.com/corral-nri/corral/internal/node"
	"github.com/corral-nri/corral/internal/placed"
	"github.com/corral-nri/corral/internal/policy/colocation"
	"github.com/corral-nri/corral/internal/status"
	"github.com/corral-nri/corral/internal/target"
	"github.com/corral-nri/corral/internal/workload"
)

// The controller's unexported methods here run under its lock.

// SetFacts takes what the agent knows, which must not change afterwards.
func (c *Controller) SetFacts(facts *workload.Facts) {
	c.change(func() {
		before := c.policy.Facts()
		c.setPolicy(c.policy.WithFacts(facts))
		c.node.SetHints(facts.Hints)
		// Pods' facts change all the time, and a round for each would upset all that the engine counts in rounds.
		if before == nil || !sameSettings(before, facts) {
			c.Revision.Advance()
			c.wakeEngine()
		}
	})
}

func sameSettings(a, b *workload.Facts) bool {
	return reflect.DeepEqual(a.Settings, b.Settings) && slices.Equal(a.Unsupported, b.Unsupported)
}

// setPolicy makes the pods dirty that a new policy affects.
func (c *Controller) setPolicy(policy colocation.Policy) {
	if affected := policy.Affected(&c.policy); affected != nil {
		c.node.Invalidate(affected)
	}
	c.policy = policy
}

func (c *Controller) policyInForce() colocation.Policy {
	if c.released {
		return c.policy.Released()
	}
	return c.policy
}

// resetPolicy starts on a new node, without pods. The agent's facts still hold.
func (c *Controller) resetPolicy() {
	c.policy = c.policy.WithLayout(c.node.Layout())
	c.engine.tracker = colocation.Tracker{}
	c.engine.report = nil
	if facts := c.policy.Facts(); facts != nil {
		c.node.SetHints(facts.Hints)
	}
}

// policyLayoutChanged follows the node to a new layout.
func (c *Controller) policyLayoutChanged() {
	c.setPolicy(c.policy.WithLayout(c.node.Layout()))
	c.wakeEngine()
}

// probeIdle asks a pod's cgroup, since on cgroup v2 none may have the cpu controller before the first pod.
func (c *Controller) probeIdle(p *workload.LivePod) {
	if c.policy.HasCPUIdle || p.Cgroup.Dir == "" {
		return
	}
	if _, err := os.Stat(c.writer.FS().KnobFile(p.Cgroup.Dir, target.KnobIdle)); err != nil {
		return
	}
	policy := c.policy
	policy.HasCPUIdle = true
	c.setPolicy(policy)
}

// endBurst takes a container back to its own quota, after that has changed.
func (c *Controller) endBurst(id string) {
	c.engine.resizes++
	if c.policy.Limits().Bursts[id] > 0 {
		c.setPolicy(c.policy.WithoutBurst(id))
	}
}

// overlay returns the policies' overlay for all that the node has just given as dirty. It adds to
// that the cgroups above the pods whose memory protection has changed, each as a pod with nothing in it.
func (c *Controller) overlay(dirty *node.Dirty) target.Overlay {
	policy := c.policyInForce()
	overlay, ancestors := c.engine.tracker.Overlay(&policy, dirty.Machine, dirty.Pods)
	overlay.SpanCPUs = c.locality.tracker.SpanCPUs(dirty.Machine, dirty.Pods)
	for _, dir := range ancestors {
		dirty.Pods = append(dirty.Pods, &placed.Pod{Cgroup: workload.Cgroup{Dir: dir}})
	}
	return overlay
}

// A colocationSnapshot is colocation's part of a report, to be used without the lock.
type colocationSnapshot struct {
	policy   colocation.Policy
	round    *status.Colocation // the last, if any
	problems []string
}

func (c *Controller) snapshotColocation() colocationSnapshot {
	return colocationSnapshot{policy: c.policyInForce(), round: c.engine.report, problems: c.engine.problems}
}

// overlay says where a node's containers run. It has no knobs, since a report shows none.
func (s *colocationSnapshot) overlay(view *placed.Node) target.Overlay {
	overlay := s.policy.PoolsOverlay(view.Machine)
	overlay.Settings = s.policy.Settings()
	return overlay
}

// describe reads the host, to tell which settings it cannot honour.
func (s *colocationSnapshot) describe(r *status.Report, hostRoot string) {
	settings := s.policy.Settings()
	unsupported := tuning.UnsupportedQoS(hostRoot, settings)
	if facts := s.policy.Facts(); facts != nil {
		r.HasFacts = true
		unsupported = append(unsupported, facts.Unsupported...)
	}
	r.Warnings = append(r.Warnings, s.problems...)
	switch active := colocation.Active(settings); {
	case active && s.round != nil:
		r.Colocation = s.lastRound(time.Now())
	case active || unsupported != nil:
		r.Colocation = &status.Colocation{Measuring: settings.Offer != nil}
	default:
		return
	}
	r.Colocation.Unsupported = unsupported
	if facts := s.policy.Facts(); facts != nil && settings.Offer != nil {
		r.Colocation.Unadvertised = facts.ColocationOff
	}
}

func (s *colocationSnapshot) lastRound(now time.Time) *status.Colocation {
	round := *s.round
	if s.policy.Settings().Offer != nil && round.Offer == nil && s.problems == nil {
		round.Measuring = true // its settings may be newer than the round
	}
	if round.Offer != nil && now.After(round.Offer.Expires) {
		round.Offer = nil // the next round is stuck
	}
	return &round
}
