package extender

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"

	"github.com/corral-nri/corral/internal/kube/cpuclaim"
	"github.com/corral-nri/corral/internal/request"
)

// ServesClaims reports whether a node has a pool for ResourceClaims.
func (c *Cluster) ServesClaims(name string) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	n := c.nodes[name]
	return n != nil && n.unfit == nil && n.layout.Config().ClaimPool() != nil
}

// SetClaim takes a ResourceClaim of any driver. It may come before its pods, or after them.
func (c *Cluster) SetClaim(object *resourcev1.ResourceClaim) {
	claim := cpuclaim.Read(object)
	if claim == nil {
		c.RemoveClaim(object)
		return
	}
	key := keyOf(object)
	c.mu.Lock()
	defer c.mu.Unlock()
	c.claims[key] = claim
	for _, consumer := range object.Status.ReservedFor {
		if p := c.counted(consumer.UID); p != nil {
			c.change(c.nodeOf[consumer.UID], func(*node) { p.Pod = p.WithClaims(c.claimsOf(p.object)) })
		}
	}
	usesIt := func(use cpuclaim.Use) bool { return use.Object == key }
	for uid, r := range c.refused {
		if slices.ContainsFunc(cpuclaim.Uses(r.object), usesIt) {
			again := &pod{Pod: r.WithClaims(c.claimsOf(r.object)), object: r.object}
			c.refused[uid] = &refusedPod{pod: again, nodes: r.nodes} // which has yet to try any of them
		}
	}
}

// RemoveClaim forgets a claim. Kubernetes keeps one as long as a pod runs on it.
func (c *Cluster) RemoveClaim(object *resourcev1.ResourceClaim) {
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.claims, keyOf(object))
}

func keyOf(claim *resourcev1.ResourceClaim) cpuclaim.Object {
	return cpuclaim.Object{Namespace: claim.Namespace, Name: claim.Name}
}

// readClaims is claimsOf for a caller that does not hold the lock.
func (c *Cluster) readClaims(object *corev1.Pod) []request.Claimed {
	if len(object.Spec.ResourceClaims) == 0 {
		return nil
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.claimsOf(object)
}

// claimsOf rounds nothing: the scheduler does, when it allocates a claim, and only then do its CPUs count on a node.
func (c *Cluster) claimsOf(object *corev1.Pod) []request.Claimed {
	return cpuclaim.OfPod(object, 1, func(key cpuclaim.Object) *cpuclaim.Claim { return c.claims[key] })
}
