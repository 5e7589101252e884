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
	nominees []*pod // not counted, since each bears only on some pods
	shows    uint64 // the node's change that it was made after

	// The filter's answer is kept for the score that follows.
	tried types.UID
	fit   fit.Fit
}

// try returns the node's answer to a pod, after the nominated pods that go before it.
func (v *view) try(p *pod) (fit.Fit, error) { return v.With(v.ahead(p)).Try(p.Pod) }

// Prepare brings every node's view up to date, so that the scheduler's next call need not.
func (c *Cluster) Prepare() {
	c.mu.Lock()
	names := slices.Collect(maps.Keys(c.nodes))
	c.mu.Unlock()
	now := time.Now()
	for _, name := range names {
		_ = c.withView(name, now, func(*view) {}) // the filter tells why a state will not do
	}
}

// A snapshot is what a view is made of.
type snapshot struct {
	layout   *allocator.Layout
	state    *fit.State
	kubelet  Kubelet
	pods     []*fit.Pod
	nominees []*pod
	changed  uint64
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
		v.Offer = news.kubelet.Offer
		v.nominees = news.nominees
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
	for _, uid := range slices.Sorted(maps.Keys(n.nominees)) {
		if c.counted(uid) == nil { // else its binding has begun
			s.nominees = append(s.nominees, n.nominees[uid])
		}
	}
	return s, nil
}
