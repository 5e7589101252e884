package plan

import (
	"errors"

	"github.com/corral-nri/corral/allocator"
	"github.com/corral-nri/corral/internal/request"
	"github.com/corral-nri/corral/internal/simulate/fit"
	"github.com/corral-nri/corral/internal/status"
	"github.com/corral-nri/corral/internal/workload"
)

// A member is a machine of a fleet, with the pods that it has so far.
type member struct {
	Machine
	resolver request.Resolver
	kubelet  *Kubelet

	pods              []*pod
	requestedMilliCPU int64

	state      *fit.State // as its agent would publish it; nil after a change
	view       *fit.Node  // the extender's
	podsInView int
}

func newFleet(resolver request.Resolver, machines []Machine) []*member {
	fleet := make([]*member, len(machines))
	for i, machine := range machines {
		fleet[i] = &member{Machine: machine, resolver: resolver, kubelet: NewKubelet(resolver, machine)}
	}
	return fleet
}

func (m *member) cpus() int { return m.Layout.Online().Len() }

// left is the thousandths of a CPU that no pod requests.
func (m *member) left() int64 { return 1000*int64(m.cpus()) - m.requestedMilliCPU }

// try returns the answer of the stock scheduler, which counts devices, and then of the extender.
func (m *member) try(p *pod) (fit.Fit, *status.Refusal) {
	if p.denial != nil {
		return fit.Fit{}, p.denial
	}
	if _, _, refusal := m.kubelet.pools.assign(p.spec()); refusal != nil {
		return fit.Fit{}, refusal
	}
	// Every pod here has started, so they bear on an ordinary pod only where it could overfill its pool.
	if m.view == nil || (p.firstExclusive != "" || m.view.Divided()) && m.podsInView < len(m.pods) {
		m.refreshView()
	}
	f, err := m.view.Try(p.Pod)
	if err != nil {
		return fit.Fit{}, filteredOut(p, err)
	}
	return f, nil
}

// refreshView does what the extender does with a state that a node has published.
func (m *member) refreshView() {
	if m.state == nil {
		known := func(string) bool { return true }
		holdings := fit.Holdings(m.kubelet.Report(), known)
		m.state = &fit.State{Machine: m.Layout.Machine(), Devices: m.Devices, Hints: m.Hints, Holdings: holdings}
	}
	bound := make([]*fit.Pod, len(m.pods))
	for i, p := range m.pods {
		bound[i] = p.Pod
	}
	m.view = fit.New(m.Layout, m.state, bound)
	m.podsInView = len(m.pods)
}

// filteredOut turns the extender's answer on a whole pod into a refusal.
func filteredOut(p *pod, err error) *status.Refusal {
	container := p.firstExclusive
	if container == "" {
		container = p.Containers[0].Name
	}
	return refusalOf(p.spec(), container, reasonOf(err), err.Error())
}

func reasonOf(err error) allocator.Reason {
	if refusal, lacksRoom := errors.AsType[*allocator.Refusal](err); lacksRoom {
		return refusal.Reason
	}
	return allocator.BadRequest
}

// explain returns why the machine does not take a pod. Where room has no part in that, it is in a node's own words.
func (m *member) explain(p *pod) status.Refusal {
	if p.invalid {
		if refusals := p.startOn(NewKubelet(m.resolver, m.Machine)); refusals != nil {
			return refusals[0]
		}
	}
	_, refusal := m.try(p)
	return *refusal
}

// bind gives the machine a pod. Its request counts even if the node refuses it, as in a cluster.
func (m *member) bind(p *pod) []status.Refusal {
	refusals := p.startOn(m.kubelet)
	m.pods = append(m.pods, p)
	m.requestedMilliCPU += p.RequestedMilliCPU
	if p.firstExclusive != "" || p.ClaimUses != nil {
		m.state = nil
	}
	p.Done = map[string]bool{}
	for i := range p.Containers {
		if c := &p.Containers[i]; c.Role == workload.Init {
			p.Done[c.Name] = true
		}
	}
	for _, refusal := range refusals {
		p.Done[refusal.Name] = true
	}
	return refusals
}
