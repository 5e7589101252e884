// Package extender is a kube-scheduler extender that runs each node's own allocator.
package extender

import (
	"errors"
	"slices"
	"sync"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/corral-nri/corral/allocator"
	"github.com/corral-nri/corral/internal/kube/cpuclaim"
	"github.com/corral-nri/corral/internal/kube/podspec"
	"github.com/corral-nri/corral/internal/request"
	"github.com/corral-nri/corral/internal/simulate/curve"
	"github.com/corral-nri/corral/internal/simulate/fit"
	"github.com/corral-nri/corral/internal/workload"
)

// Cluster is the nodes' states, and the pods that are bound to them or being bound.
// All of it is in the API server, so a restart loses nothing. It is safe for concurrent use.
type Cluster struct {
	resolver request.Resolver
	handler  func(*corev1.Pod) string

	// mu is never held while a pod is resolved or tried. Where a view's lock is held too, that is taken first.
	mu          sync.Mutex
	nodes       map[string]*node
	nodeOf      map[types.UID]string
	nominatedTo map[types.UID]string
	refused     map[types.UID]*refusedPod
	claims      map[cpuclaim.Object]*cpuclaim.Claim // those for CPUs
	changes     uint64
	layouts     layouts
}

type node struct {
	state    *fit.State
	layout   *allocator.Layout
	unfit    error // why its state is of no use
	kubelet  Kubelet
	pods     map[types.UID]*pod
	nominees map[types.UID]*pod // not bound, but the scheduler keeps room for them here
	departed []string           // the UIDs of pods that have gone, and that its state still shows
	objects  []*corev1.Pod      // of pods; replaced, and never changed
	changed  uint64             // the cluster's count of changes, at the node's last

	view view // has a lock of its own; the cluster's guards the rest
}

var (
	errNoState  = errors.New("corral has not published this node's state")
	errNotReady = errors.New("corral is not placing containers on this node")
	errStale    = errors.New("corral's state of this node is out of date")
)

// NewCluster returns one without nodes. handler returns that of a pod's runtime class.
func NewCluster(resolver request.Resolver, handler func(*corev1.Pod) string) *Cluster {
	return &Cluster{
		resolver:    resolver,
		handler:     handler,
		nodes:       map[string]*node{},
		nodeOf:      map[types.UID]string{},
		nominatedTo: map[types.UID]string{},
		refused:     map[types.UID]*refusedPod{},
		claims:      map[cpuclaim.Object]*cpuclaim.Claim{},
		layouts:     newLayouts(),
	}
}

// change edits a node, which exists as long as anything is known of it.
func (c *Cluster) change(name string, edit func(*node)) {
	n := c.nodes[name]
	if n == nil {
		n = &node{unfit: errNoState, pods: map[types.UID]*pod{}}
		c.nodes[name] = n
	}
	edit(n)
	c.changes++
	n.objects = nil
	n.changed = c.changes
	if n.state == nil && len(n.pods) == 0 && len(n.nominees) == 0 && n.kubelet == (Kubelet{}) {
		delete(c.nodes, name)
	}
}

// SetState takes a node's published state; nil removes it.
func (c *Cluster) SetState(name string, state *fit.State) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.change(name, func(n *node) {
		n.state = state
		n.departed = slices.DeleteFunc(n.departed, func(uid string) bool { return state == nil || !state.Holds(uid) })
		n.unfit = errNoState
		if state != nil {
			n.layout, n.unfit = c.layouts.of(state, len(c.nodes))
		}
	})
}

// Kubelet is what a node's kubelet has told the API server. It is zero for a node that has gone.
type Kubelet struct {
	BootID              string
	AllocatableMilliCPU int64
	Offer               workload.Amounts // of reclaimed resources
}

// KubeletOf reads a node, which client.TrimNode may have trimmed.
func KubeletOf(node *corev1.Node) Kubelet {
	return Kubelet{
		BootID:              node.Status.NodeInfo.BootID,
		AllocatableMilliCPU: node.Status.Allocatable.Cpu().MilliValue(),
		Offer:               offerOf(node.Status.Allocatable),
	}
}

// SetKubelet takes the kubelet's word on a node.
func (c *Cluster) SetKubelet(name string, kubelet Kubelet) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if n := c.nodes[name]; n == nil || n.kubelet != kubelet {
		c.change(name, func(n *node) { n.kubelet = kubelet })
	}
}

// SetPod takes a pod that podspec.Trim has trimmed. One that is not bound counts only if it is nominated.
func (c *Cluster) SetPod(object *corev1.Pod) {
	if podspec.Ended(object) {
		c.RemovePod(object.UID)
		return
	}
	if object.Spec.NodeName == "" {
		c.nominate(object)
		return
	}
	p := c.read(object, object.Annotations[request.PlanKey])
	c.mu.Lock()
	defer c.mu.Unlock()
	c.dropNomination(object.UID)
	c.add(object.Spec.NodeName, p)
}

func (c *Cluster) add(name string, p *pod) {
	c.remove(p.object.UID)
	p.Claims = c.claimsOf(p.object) // one may have come since the pod was read
	c.nodeOf[p.object.UID] = name
	c.change(name, func(n *node) { n.pods[p.object.UID] = p })
}

// RemovePod forgets a pod.
func (c *Cluster) RemovePod(uid types.UID) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if p := c.counted(uid); p != nil {
		n := c.nodes[c.nodeOf[uid]]
		if n.state != nil && n.state.Holds(p.UID) {
			n.departed = append(n.departed, p.UID)
		}
	}
	c.dropNomination(uid)
	c.remove(uid)
}

func (c *Cluster) remove(uid types.UID) {
	if name, bound := c.nodeOf[uid]; bound {
		c.change(name, func(n *node) { delete(n.pods, uid) })
	}
	delete(c.nodeOf, uid)
	delete(c.refused, uid)
}

// Pods returns the pods that are bound to a node, or being bound.
func (c *Cluster) Pods(name string) []*corev1.Pod {
	c.mu.Lock()
	defer c.mu.Unlock()
	n := c.nodes[name]
	if n == nil {
		return nil
	}
	if n.objects == nil {
		for _, p := range n.pods {
			n.objects = append(n.objects, p.object)
		}
	}
	return n.objects
}

// Curve returns the power curve that a node has learnt, or nil.
func (c *Cluster) Curve(name string) *curve.Curve {
	c.mu.Lock()
	defer c.mu.Unlock()
	if n := c.nodes[name]; n != nil && n.state != nil {
		return n.state.Curve
	}
	return nil
}
