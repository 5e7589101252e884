package agent

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/corral-nri/corral/internal/kube/capacity"
)

const (
	// yieldFor is how long the agent leaves a resource to another writer.
	yieldFor = 5 * time.Minute
	// contestWindow is longer, so that a writer who is still there costs one write in each yieldFor.
	contestWindow = 3 * yieldFor
)

// A contest notices another writer of the node's batch resources. One change is no sign of that:
// a kubelet that registers anew sets them to 0.
type contest struct {
	seenVersion  string // of the node
	undoneAt     map[corev1.ResourceName]time.Time
	yieldedUntil map[corev1.ResourceName]time.Time
}

func newContest() *contest {
	return &contest{undoneAt: map[corev1.ResourceName]time.Time{}, yieldedUntil: map[corev1.ResourceName]time.Time{}}
}

// observe returns the resources that the agent gives up now, in the order of their names.
func (c *contest) observe(node *corev1.Node, now time.Time) (lost []corev1.ResourceName) {
	if node.ResourceVersion == c.seenVersion {
		return nil
	}
	c.seenVersion = node.ResourceVersion
	_, undone := capacity.OfferOn(node)
	for name := range undone {
		if now.Sub(c.undoneAt[name]) < contestWindow && !c.yields(name, now) {
			c.yieldedUntil[name] = now.Add(yieldFor)
			lost = append(lost, name)
		}
		c.undoneAt[name] = now
	}
	slices.Sort(lost)
	return lost
}

func (c *contest) yields(name corev1.ResourceName, now time.Time) bool {
	return now.Before(c.yieldedUntil[name])
}
