package report

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/corral-nri/corral/allocator"
	"github.com/corral-nri/corral/config"
	"github.com/corral-nri/corral/internal/base/bitset"
	"github.com/corral-nri/corral/internal/placed"
	"github.com/corral-nri/corral/internal/request"
	"github.com/corral-nri/corral/internal/status"
	"github.com/corral-nri/corral/internal/target"
	"github.com/corral-nri/corral/internal/workload"
)

// A describer describes the containers of one view.
type describer struct {
	placed.Layer
	grantWarnings map[allocator.Owner][]string
	claimNames    map[string]string
	waiting       explainer
	restarts      rehearsal
}

func newDescriber(view *placed.Node, overlay *target.Overlay) *describer {
	d := &describer{
		Layer:      placed.Layer{Machine: view.Machine, Overlay: overlay},
		claimNames: namesOfClaims(view),
		waiting:    explainer{allocator: view.Allocator, known: map[allocator.Shape]error{}},
		restarts:   rehearsal{allocator: view.Allocator},
	}
	if !overlay.Released {
		d.grantWarnings = view.Allocator.Warnings()
	}
	return d
}

func (d *describer) describeLive(s *placed.Sandbox, c *placed.Container) status.Container {
	described := d.describe(s, c)
	if c.Grant != nil {
		owner := allocator.Owner{PodUID: s.UID, Container: c.Name}
		described.Warnings = append(described.Warnings, d.grantWarnings[owner]...)
	}
	for _, uid := range c.Grant.Claims() {
		described.Claims = append(described.Claims, cmp.Or(d.claimNames[uid], uid))
	}
	if !d.Overlay.Released {
		described.RestartRefusal = d.restartRefusal(s, c)
	}
	return described
}

// describeKept shows CPUs that are kept for a pod, as the container that last used them.
func (d *describer) describeKept(s *placed.Sandbox, grant *allocator.Grant) status.Container {
	last := &workload.LiveContainer{Container: workload.Container{Name: grant.Request().Container}}
	described := d.describe(s, &placed.Container{LiveContainer: last, QoS: &request.QoS{}, Grant: grant})
	described.State = status.Held
	described.Why = []string{"It has stopped, and its pool holds its CPUs until its pod ends."}
	if grant.InSet() {
		described.Why = []string{"Nothing runs in its pod's set, which is held until the pod ends."}
	}
	return described
}

func (d *describer) describe(s *placed.Sandbox, c *placed.Container) status.Container {
	described := status.Container{
		Namespace: s.Namespace,
		Pod:       s.Name,
		Name:      c.Name,
		PodUID:    s.UID,
		ID:        c.ID,
		State:     status.Created,
		Pool:      c.Pool(),
		Waiting:   d.waiting.explain(c),
	}
	described.MilliCPU, _ = c.CPURequest(s.QoS)
	if c.Started {
		described.State = status.Running
	}
	switch {
	case c.LeftAlone():
		described.CPUs = c.RuntimeCPUs
		described.Why = []string{
			"CRI-O placed it by its pod's annotations, so corral leaves it alone, and grants none of its CPUs.",
		}
	case d.Overlay.Released:
		described.CPUs = d.Layout.Online().PreferWithin(s.Allowed)
		described.Why = []string{"corral has released this node."}
	default:
		described.CPUs, _ = d.CPUsOf(s, c)
		described.Why = d.reasonsFor(s, c)
		described.Warnings = d.warningsOf(s, c, described.CPUs)
		addGrant(&described, c.Grant)
	}
	return described
}

// addGrant accepts nil, which is no grant.
func addGrant(described *status.Container, grant *allocator.Grant) {
	if grant == nil {
		return
	}
	described.NUMANodes = grant.Nodes()
	described.Mems = grant.Mems()
	for _, promise := range grant.Promises() {
		described.Promises = append(described.Promises, status.Promise(promise))
	}
	if grant.Exclusive() {
		described.Exclusive = true
		described.ExclusiveCPUs = grant.CPUs()
		described.PodCPUs = grant.Set()
		described.Idle = grant.IdleSiblings()
		described.L3Caches = grant.Caches()
	}
}

// reasonsFor says, in sentences, why a container runs where it does.
func (d *describer) reasonsFor(s *placed.Sandbox, c *placed.Container) []string {
	if c.Grant == nil {
		return []string{"A newer container of the same name has taken over its place."}
	}
	if c.Waiting != nil && !c.Exclusive() {
		return []string{
			"It was running already, so it could not be refused; it stays in the shared pool until it can be placed.",
		}
	}
	asks := c.Grant.Request()
	why := []string{fmt.Sprintf("It asks for %s, by %s.", asks.Placement, c.Origin.Text)}
	if c.Origin.PassedOver != "" {
		why = append(why, c.Origin.PassedOver)
	}
	why = append(why, c.Grant.Explain()...)
	if (asks.Scope == allocator.PodBudgetScope || c.Grant.InSet()) && !c.Exclusive() {
		why = append(why, "Other containers hold all of the CPUs that its pod requests.")
	}
	if c.SharedPool() != "" {
		why = append(why, d.reasonForSharing(c))
	}
	if c.Exclusive() {
		why = append(why, d.reasonsForTuning(s, c)...)
	}
	return why
}

// reasonForSharing leaves the span itself out, so that it stays the same while that changes.
func (d *describer) reasonForSharing(c *placed.Container) string {
	which := "all the CPUs"
	if _, hasSpan := d.Overlay.SpanCPUs[c.ID]; hasSpan {
		which = "its pod's span, among the CPUs"
	}
	where := ""
	if c.Grant.Bound() && !c.Exclusive() {
		where = " there"
	}
	return fmt.Sprintf("It runs on %s of pool %q%s that no container holds exclusively.", which, c.SharedPool(), where)
}

func (d *describer) warningsOf(s *placed.Sandbox, c *placed.Container, cpus bitset.Set) []string {
	warnings := slices.Clone(c.QoS.Unsupported)
	if warning := d.warningOfBurst(c); warning != "" {
		warnings = append(warnings, warning)
	}
	if warning := d.warningOfProtection(s, c); warning != "" {
		warnings = append(warnings, warning)
	}
	if !s.Allowed.Empty() && !cpus.Within(s.Allowed) {
		warnings = append(warnings, fmt.Sprintf(
			"its pod's cgroup allows only CPU %s, so the kernel does not honour its cpuset; widen %s or its ancestors",
			s.Allowed, s.Cgroup.Dir))
	}
	if !c.Exclusive() {
		return warnings
	}
	pool := d.Layout.Config().Pool(c.Pool())
	if pool == nil || pool.Type != config.Exclusive {
		warnings = append(warnings, fmt.Sprintf(
			"there is no longer an exclusive pool %q; it keeps its CPUs until it ends", c.Pool()))
	}
	if c.Tuning.Isolate && c.SharedPool() != "" {
		warnings = append(warnings, "host processes can run on its CPUs, since it has no partition: "+
			"it shares some of its CPUs, by the option `shared` or by a claim")
	}
	return append(warnings, d.warningsOfTuning(s, c)...)
}
