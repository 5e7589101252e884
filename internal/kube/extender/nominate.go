package extender

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/corral-nri/corral/internal/kube/podspec"
	"github.com/corral-nri/corral/internal/simulate/fit"
)

// nominate notes the node that the scheduler keeps for a pod that is not bound. It takes the lock.
func (c *Cluster) nominate(object *corev1.Pod) {
	name := object.Status.NominatedNodeName
	var p *pod
	if name != "" {
		p = c.read(object, noPlan)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.dropNomination(object.UID)
	if p != nil {
		c.nominatedTo[object.UID] = name
		c.change(name, func(n *node) { podspec.Set(&n.nominees, object.UID, p) })
	}
}

func (c *Cluster) dropNomination(uid types.UID) {
	if name, nominated := c.nominatedTo[uid]; nominated {
		c.change(name, func(n *node) { delete(n.nominees, uid) })
		delete(c.nominatedTo, uid)
	}
}

// ahead returns the nominated pods that a pod must leave room for: as in the scheduler, those of no lower priority.
func (v *view) ahead(p *pod) []*fit.Pod {
	var pods []*fit.Pod
	for _, nominee := range v.nominees {
		if nominee.object.UID != p.object.UID && podspec.Priority(nominee.object) >= podspec.Priority(p.object) {
			pods = append(pods, nominee.Pod)
		}
	}
	return pods
}
