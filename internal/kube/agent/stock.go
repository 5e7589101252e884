package agent

import (
	corev1 "k8s.io/api/core/v1"

	"github.com/corral-nri/corral/internal/kube/agent/deviceplugin"
	"github.com/corral-nri/corral/internal/kube/capacity"
	"github.com/corral-nri/corral/internal/kube/units"
	"github.com/corral-nri/corral/internal/request/cpupooler"
)

// A stock is all that decides how a node's units are advertised.
//
// They belong in the node's status, which outlasts the kubelet, the agent and a reboot. But a kubelet that
// has had a resource from a device plugin admits pods for it only through one, until it forgets the name.
// That takes five minutes with no plugin and no pod, so the agent is that plugin until the node is drained.
type stock struct {
	units      map[string]int // by resource
	checkpoint deviceplugin.Checkpoint
	served     func(resource string) bool // as devices, by this agent
	pooler     bool                       // CPU-Pooler's resources are corral's

	node *corev1.Node // nil until the API server has answered
	pods []*corev1.Pod
}

// An advertisement is what to do about a stock.
type advertisement struct {
	status        capacity.Changes
	devices       map[string]int
	freeEndedPods bool // or the kubelet would never forget a name
}

func (s *stock) plan() advertisement {
	ad := advertisement{status: capacity.Changes{}, devices: map[string]int{}}
	for resource, count := range s.units {
		name := corev1.ResourceName(resource)
		switch {
		case !s.checkpoint.Registered[resource] && !s.checkpoint.Held[resource]:
			if s.node != nil {
				// With less than they request, a kubelet that restarts would fail running pods.
				ad.status.Set(s.node, name, max(int64(count), s.requested(name)))
			}
		case s.mayLapse(resource):
			if s.checkpoint.Held[resource] {
				ad.freeEndedPods = true
			}
		default:
			ad.devices[resource] = count
		}
	}
	if s.node != nil {
		ad.status.Remove(s.node, s.gone)
	}
	return ad
}

// mayLapse reports whether a resource of devices can do without its plugin, since no pod has it or is sent for it.
func (s *stock) mayLapse(resource string) bool {
	name := corev1.ResourceName(resource)
	// One that is only held has no timer in the kubelet. Registering it starts one.
	if s.node == nil || s.requested(name) > 0 || !s.checkpoint.Registered[resource] {
		return false
	}
	listed := s.node.Status.Capacity[name]
	rebooted := listed.IsZero() && !s.served(resource)
	return s.node.Spec.Unschedulable || rebooted
}

// gone reports whether a resource is of a pool that the node no longer has.
func (s *stock) gone(name corev1.ResourceName) bool {
	resource := string(name)
	if s.checkpoint.Registered[resource] {
		return false // the kubelet would put it back
	}
	if s.pooler && cpupooler.ResourceType(resource) != "" {
		return s.node.Status.Capacity.Name(name, "").IsZero()
	}
	_, wanted := s.units[resource]
	return units.IsResource(resource) && !wanted
}

func (s *stock) requested(name corev1.ResourceName) int64 { return capacity.Requested(s.pods, name) }
