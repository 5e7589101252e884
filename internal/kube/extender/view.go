package extender

import (
	"maps"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/corral-nri/corral/allocator"
	"github.com/corral-nri/corral/internal/simulate/fit"
)

// A view is a node with all its pods counted. Each has a lock of its own, so a pod that is dear to try
// delays only the trials on that node, and never the news from the API server.
type view struct {
	mu sync.Mutex
	*fit.Node
	shows uint64 // the node's change that it was made after

	// The filter's answer is kept for the score that follows.
	tried types.UID
	fit   fit.Fit
}

// A snapshot is what a view is made of.
type snapshot struct {
	layout  *allocator.Layout
	state   *fit.State
	kubelet Kubelet
	pods    []*fit.Pod
	changed uint64
}

// withView calls use with a node's view, up to date and locked, or returns why the node's state will not do.
func (c *Cluster) withView(name string, now time.Time, use func(*view)) error {
	c.mu.Lock()
	n := c.nodes[name]
	c.mu.Unlock()
	if n == nil {
		return errNoState
	}
	n.view.mu.Lock()
	defer n.view.mu.Unlock()
	if err := c.refresh(n, now); err != nil {
		return err
	}
	use(&n.view)
	return nil
}

// refresh makes a node's locked view anew, if the node has changed.
func (c *Cluster) refresh(n *node, now time.Time) error {
	v := &n.view
	news, err := c.snapshotAfter(n, v.shows)
	if err != nil {
		return err
	}
	if news != nil {
		v.Node = fit.New(news.layout, news.state, news.pods)
		v.Allocatable = news.kubelet.AllocatableMilliCPU
		v.shows = news.changed
		v.tried = ""
	}
	if v.Stale(now) {
		return errStale
	}
	return nil
}

// snapshotAfter returns nil for a node whose last change is the one given.
func (c *Cluster) snapshotAfter(n *node, change uint64) (*snapshot, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	switch {
	case n.unfit != nil:
		return nil, n.unfit
	case n.kubelet.BootID != "" && n.kubelet.BootID != n.state.BootID:
		return nil, errStale
	case n.changed == change:
		return nil, nil
	}
	s := &snapshot{layout: n.layout, state: n.state, kubelet: n.kubelet, changed: n.changed}
	for _, uid := range slices.Sorted(maps.Keys(n.pods)) {
		s.pods = append(s.pods, n.pods[uid].Pod)
	}
	return s, nil
}
