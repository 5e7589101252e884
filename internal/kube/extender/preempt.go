package extender

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
)

// Preempt returns the nodes that would take a pod once their victims had gone. It returns none while
// a node that has just refused the pod is about to have room, so that no second set of victims goes.
func (c *Cluster) Preempt(object *corev1.Pod, victims map[string][]types.UID) []string {
	p := c.read(object, noPlan)
	for _, name := range c.emptyingNodes(object.UID) {
		unfit, refused := c.tryWithout(p, name, nil)
		if unfit == nil && refused == nil {
			return nil
		}
	}
	needsCorral := p.NeedsCorral()
	var accepted []string
	for name, uids := range victims {
		unfit, refused := c.tryWithout(p, name, uids)
		if refused == nil && (unfit == nil || !needsCorral) {
			accepted = append(accepted, name)
		}
	}
	slices.Sort(accepted)
	return accepted
}

// emptyingNodes returns the nodes that have refused a pod while their states still show pods that have gone.
func (c *Cluster) emptyingNodes(uid types.UID) []string {
	c.mu.Lock()
	defer c.mu.Unlock()
	r := c.refused[uid]
	if r == nil {
		return nil
	}
	var names []string
	for _, name := range r.nodes {
		if n := c.nodes[name]; n != nil && len(n.departed) > 0 {
			names = append(names, name)
		}
	}
	return names
}

// tryWithout tries a pod on a node without some victims, and without the pods that have gone already.
func (c *Cluster) tryWithout(p *pod, name string, victims []types.UID) (unfit, refused error) {
	gone := c.leaving(name, victims)
	unfit = c.withView(name, time.Now(), func(v *view) {
		_, refused = v.Without(gone).With(v.ahead(p)).Try(p.Pod)
	})
	return unfit, refused
}

// leaving returns the UIDs by which a node knows its victims and its departed pods. A static pod's is not its mirror's.
func (c *Cluster) leaving(name string, victims []types.UID) map[string]bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	n := c.nodes[name]
	if n == nil {
		return nil
	}
	gone := map[string]bool{}
	for _, uid := range n.departed {
		gone[uid] = true
	}
	for _, uid := range victims {
		if p := n.pods[uid]; p != nil {
			gone[p.UID] = true
		}
	}
	return gone
}
