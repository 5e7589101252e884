// Package publish tells of a node: to kubectl and corral's extender, to Volcano, and to the schedulers
// that read NodeResourceTopology.
package publish

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	nrt "github.com/k8stopologyawareschedwg/noderesourcetopology-api/pkg/apis/topology/v1alpha2"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	volcano "volcano.sh/apis/pkg/apis/nodeinfo/v1alpha1"

	"github.com/corral-nri/corral/internal/kube/client"
	"github.com/corral-nri/corral/internal/status"
)

const (
	// Pause is the least time between two writes of an object.
	Pause = time.Second
	// Recheck is how soon an object is written again if another has disturbed it, or its CRD was missing.
	Recheck = time.Minute
)

var (
	nodeStates         = client.Group.WithResource("nodestates")
	numatopologies     = volcano.GroupVersion.WithResource("numatopologies")
	resourceTopologies = nrt.SchemeGroupVersion.WithResource("noderesourcetopologies")
)

// Publisher writes one node's objects, each only when it has changed. It is not safe for concurrent use.
type Publisher struct {
	Client *client.Client
	Done   <-chan struct{} // ends the watches of what was written
	// Which to write. One whose CRD is missing is passed over.
	State, Volcano, ResourceTopology bool

	state, volcano, resourceTopology keeper
	// podAllocationsRefused is when Volcano's CRD was last found to lack that field.
	podAllocationsRefused               time.Time
	stateWithdrawn, topologiesWithdrawn bool
}

// Publish brings the objects up to date. A node where corral stands back keeps only its NodeState, which says why.
func (p *Publisher) Publish(ctx context.Context, n *Node) error {
	var failures []error
	if p.State {
		failures = append(failures, p.publishState(ctx, n))
	}
	if n.Report.Mode == status.StandingBack {
		return errors.Join(append(failures, p.withdrawTopologies(ctx, n.Object.Name))...)
	}
	p.topologiesWithdrawn = false
	if p.Volcano {
		failures = append(failures, p.publishNumatopology(ctx, n))
	}
	if p.ResourceTopology {
		failures = append(failures, p.keep(ctx, &p.resourceTopology, resourceTopologies, n.resourceTopology()))
	}
	return errors.Join(failures...)
}

func (p *Publisher) publishState(ctx context.Context, n *Node) error {
	p.stateWithdrawn = false
	state, err := n.NodeState()
	if err != nil {
		return err
	}
	return p.keep(ctx, &p.state, nodeStates, state)
}

// publishNumatopology does without podAllocations where Volcano's CRD is too old for them. The API server fails
// an apply with a field that the schema lacks, whatever its fieldValidation, and gives that no reason of its own.
func (p *Publisher) publishNumatopology(ctx context.Context, n *Node) error {
	t := n.numatopology()
	if time.Since(p.podAllocationsRefused) >= Recheck {
		err := p.keep(ctx, &p.volcano, numatopologies, t)
		if err == nil || !strings.Contains(err.Error(), ".spec.podAllocations") {
			return err
		}
		p.podAllocationsRefused = time.Now()
	}
	t.Spec.PodAllocations = nil
	return p.keep(ctx, &p.volcano, numatopologies, t)
}

// MissingCRDs names those for lack of which an object was passed over.
func (p *Publisher) MissingCRDs() []string {
	var names []string
	if p.state.noCRD {
		names = append(names, nodeStates.GroupResource().String())
	}
	if p.volcano.noCRD {
		names = append(names, numatopologies.GroupResource().String())
	}
	if p.resourceTopology.noCRD {
		names = append(names, resourceTopologies.GroupResource().String())
	}
	return names
}

// Forget ends the watches, and makes the next call assume nothing of the objects.
func (p *Publisher) Forget() {
	p.state.forget()
	p.volcano.forget()
	p.resourceTopology.forget()
	p.stateWithdrawn = false
	p.topologiesWithdrawn = false
}

// Withdraw deletes a node's objects, unless it has done so since it last published them.
func (p *Publisher) Withdraw(ctx context.Context, node string) error {
	return errors.Join(p.withdrawState(ctx, node), p.withdrawTopologies(ctx, node))
}

func (p *Publisher) withdrawState(ctx context.Context, node string) error {
	if !p.State || p.stateWithdrawn {
		return nil
	}
	p.state.forget()
	err := p.remove(ctx, nodeStates, node)
	p.stateWithdrawn = err == nil
	return err
}

func (p *Publisher) withdrawTopologies(ctx context.Context, node string) error {
	if p.topologiesWithdrawn {
		return nil
	}
	p.volcano.forget()
	p.resourceTopology.forget()
	var failures []error
	if p.Volcano {
		failures = append(failures, p.remove(ctx, numatopologies, node))
	}
	if p.ResourceTopology {
		failures = append(failures, p.remove(ctx, resourceTopologies, node))
	}
	err := errors.Join(failures...)
	p.topologiesWithdrawn = err == nil
	return err
}

func (p *Publisher) remove(ctx context.Context, kind schema.GroupVersionResource, name string) error {
	err := p.Client.REST(kind.GroupVersion()).Delete().Resource(kind.Resource).Name(name).Do(ctx).Error()
	if err != nil && !apierrors.IsNotFound(err) {
		return fmt.Errorf("%s: %w", kind.Resource, err)
	}
	return nil
}
