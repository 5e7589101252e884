package extender

import (
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/corral-nri/corral/internal/simulate/fit"
)

// mostRefused bounds the pods that are watched for room. The scheduler retries the rest within 5 minutes.
const mostRefused = 1000

// A refusedPod is one that no node would take.
type refusedPod struct {
	*pod
	nodes   []string
	changes uint64 // the cluster's, when its last round of trials began
}

// Filter returns the nodes that will take a whole pod, and the others' reasons.
func (c *Cluster) Filter(object *corev1.Pod, nodes []string) (accepted []string, reasons map[string]string) {
	p := c.read(object, noPlan)
	now := time.Now()
	needsCorral := p.NeedsCorral()
	changes := c.beginAttempt(object.UID)
	accepted = make([]string, 0, len(nodes))
	reasons = map[string]string{}
	for _, name := range nodes {
		err := c.filterNode(p, name, needsCorral, now)
		if err != nil {
			reasons[name] = "corral: " + err.Error()
			continue
		}
		accepted = append(accepted, name)
	}
	if len(accepted) == 0 {
		c.watch(&refusedPod{pod: p, nodes: nodes, changes: changes})
	}
	return accepted, reasons
}

// beginAttempt forgets how a pod's earlier attempt went, and returns the count of the cluster's changes.
func (c *Cluster) beginAttempt(uid types.UID) uint64 {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.dropAssumed(uid)
	delete(c.refused, uid)
	return c.changes
}

func (c *Cluster) filterNode(p *pod, name string, needsCorral bool, now time.Time) error {
	var refused error
	unfit := c.withView(name, now, func(v *view) {
		v.tried = p.object.UID
		v.fit, refused = v.try(p)
	})
	if unfit != nil && needsCorral {
		return unfit
	}
	return refused
}

func (c *Cluster) watch(r *refusedPod) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(c.refused) < mostRefused {
		c.refused[r.object.UID] = r
	}
}

// Score rates each node from 0 to 10.
func (c *Cluster) Score(object *corev1.Pod, nodes []string) []int64 {
	p := c.read(object, noPlan)
	now := time.Now()
	fits := make([]fit.Fit, len(nodes))
	for i, name := range nodes {
		fits[i] = c.fitOn(p, name, now)
	}
	return fit.Scores(fits)
}

// fitOn is zero for a node that refuses the pod, or whose state will not do.
func (c *Cluster) fitOn(p *pod, name string, now time.Time) fit.Fit {
	var f fit.Fit
	_ = c.withView(name, now, func(v *view) {
		if v.tried != "" && v.tried == p.object.UID {
			f = v.fit
			return
		}
		f, _ = v.try(p)
	})
	return f
}

// Unblocked returns the refused pods that some node would now take, each once. One call must end
// before the next begins.
func (c *Cluster) Unblocked() []*corev1.Pod {
	c.mu.Lock()
	waiting := slices.Collect(maps.Values(c.refused))
	c.mu.Unlock()
	var pods []*corev1.Pod
	for _, r := range waiting {
		for _, name := range c.changedNodes(r) {
			unblocked := c.retry(r, name)
			if unblocked {
				pods = append(pods, r.object)
				break
			}
		}
	}
	return pods
}

// changedNodes begins a round of trials, and returns the nodes that have changed since the last.
func (c *Cluster) changedNodes(r *refusedPod) []string {
	c.mu.Lock()
	defer c.mu.Unlock()
	if r.changes == c.changes {
		return nil
	}
	var changed []string
	for _, name := range r.nodes {
		if n := c.nodes[name]; n != nil && n.changed > r.changes {
			changed = append(changed, name)
		}
	}
	r.changes = c.changes
	return changed
}

// retry ends the watch on a refused pod if a node would take it, and reports whether it has.
func (c *Cluster) retry(r *refusedPod, name string) bool {
	var refused error
	unfit := c.withView(name, time.Now(), func(v *view) { _, refused = v.try(r.pod) })
	if unfit != nil || refused != nil {
		return false
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.refused[r.object.UID] != r {
		return false // it has gone, or the scheduler has tried it again
	}
	delete(c.refused, r.object.UID)
	return true
}
