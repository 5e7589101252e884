package plan

import (
	"errors"
	"slices"
	"time"

	"github.com/corral-nri/corral/config"
	"github.com/corral-nri/corral/internal/node"
	"github.com/corral-nri/corral/internal/policy/locality"
	"github.com/corral-nri/corral/internal/report"
	"github.com/corral-nri/corral/internal/request"
	"github.com/corral-nri/corral/internal/status"
	"github.com/corral-nri/corral/internal/target"
	"github.com/corral-nri/corral/internal/workload"
)

// A Kubelet sends the daemon's own placement code the events that a kubelet and a runtime would cause.
type Kubelet struct {
	machine Machine
	node    *node.Node
	spans   locality.Tracker
	pools   devicePools
	plugins pluginDevices
	claims  claimBooks
}

// NewKubelet returns that of a machine without pods.
func NewKubelet(resolver request.Resolver, m Machine) *Kubelet {
	n := node.New(m.Layout, node.Options{Resolver: resolver})
	n.SetHints(m.Hints)
	k := &Kubelet{
		machine: m,
		node:    n,
		pools:   devicePools{layout: m.Layout},
		plugins: pluginDevices{all: m.Plugins},
		claims:  newClaimBooks(&m),
	}
	k.spans.Reset(m.Layout)
	return k
}

// A Startup is a pod whose containers start one after another. The steps of several pods may take turns.
type Startup struct {
	kubelet     *Kubelet
	sandbox     *workload.LivePod
	containers  []workload.Container
	assignments map[string]workload.Assignment // by container
	variables   map[string][]string            // of its claims, by container
	rejection   *status.Refusal                // of the whole pod, for want of devices
	// lastingDevices are the PCI addresses of its containers, other than the init containers.
	lastingDevices []string
	pluginNodes    pluginNodes

	next        int
	runningInit string // the ID of the init container that runs now, if any
}

// Admit gives a pod its devices, its claims and its sandbox. The pod needs a UID.
func (k *Kubelet) Admit(pod *workload.Pod) *Startup {
	s := &Startup{kubelet: k, containers: pod.Containers}
	s.rejection = k.plugins.lack(pod)
	if s.rejection != nil {
		return s
	}
	k.pools, s.assignments, s.rejection = k.pools.assign(pod)
	if s.rejection != nil {
		return s
	}
	s.variables, s.rejection = k.prepareClaims(pod)
	if s.rejection != nil {
		return s
	}
	s.pluginNodes = k.plugins.take(pod)
	for i := range pod.Containers {
		if c := &pod.Containers[i]; c.Role != workload.Init {
			s.lastingDevices = append(s.lastingDevices, c.Devices.PCI...)
		}
	}
	s.sandbox = &workload.LivePod{Pod: *pod, ID: pod.UID}
	s.sandbox.Containers = nil // NRI shows them one at a time
	k.node.RunPod(s.sandbox)
	return s
}

// Done reports whether no step is left.
func (s *Startup) Done() bool { return s.next == len(s.containers) && s.runningInit == "" }

// Step ends the init container that runs, or else starts the next container, and returns the refusal of that, if any.
func (s *Startup) Step() *status.Refusal {
	n := s.kubelet.node
	defer n.Settle()
	if s.rejection != nil {
		s.next = len(s.containers)
		return s.rejection
	}
	if s.runningInit != "" {
		n.Stop(s.runningInit)
		s.runningInit = ""
		return nil
	}
	c := s.announce(&s.containers[s.next])
	s.next++
	err := s.create(c)
	refusal, refused := errors.AsType[*node.RefusalError](err)
	if !refused {
		s.kubelet.startSpan(s.sandbox.ID)
		if c.Role == workload.Init {
			s.runningInit = c.ID
		}
		return nil
	}
	if c.Role != workload.Main {
		s.next = len(s.containers) // the kubelet starts nothing after it
	}
	return refusalOf(&s.sandbox.Pod, c.Name, refusal.Reason, refusal.Message)
}

// create does what the daemon does for a new container.
func (s *Startup) create(c workload.LiveContainer) error {
	k := s.kubelet
	if err := k.checkTunable(s.sandbox.ID, &c); err != nil {
		return k.node.RefuseCreation(s.sandbox.ID, c, err, time.Time{})
	}
	_, err := k.node.Create(s.sandbox, c, time.Time{})
	return err
}

func (k *Kubelet) startSpan(podID string) {
	if k.spans.Active() {
		k.spans.Refit(k.node.View())
		k.spans.Start(k.node.ViewOfPod(podID))
	}
}

// announce returns a container as the daemon would see it.
func (s *Startup) announce(spec *workload.Container) workload.LiveContainer {
	k := s.kubelet
	c := workload.LiveContainer{Container: *spec, ID: s.sandbox.ID + "/" + spec.Name}
	c.Env = slices.Concat(spec.Env, s.variables[c.Name])
	c.Host.Assignment = s.assignments[c.Name]
	asks, _ := k.node.Resolve(s.sandbox.ID, &c) // its creation fails with the same error
	pool := k.machine.Layout.Config().Pool(asks.Request.Pool)
	if asks.Aligned() || pool != nil && pool.Locality != config.LocalityNone {
		c.Host.Locality = k.machine.locate(asks.Request.Near, c.Devices.PCI, s.pluginNodes.byContainer[c.Name])
	}
	if asks.Exclusive() && asks.ForPod && asks.Request.Near == "" && c.Host.Locality.Nodes.Empty() {
		c.Host.Locality = k.machine.locate("", s.lastingDevices, s.pluginNodes.lasting)
	}
	if asks.Request.Near == "" && c.Host.Locality.Nodes.Empty() {
		c.Host.Locality.Unchosen = asksForDevice(*spec) || asks.ForPod && slices.ContainsFunc(s.containers, asksForDevice)
	}
	c.Host.Locality.Mems = k.machine.gpuMems(spec)
	return c
}

// Remove ends a pod. The devices and the claims that it had stay taken.
func (k *Kubelet) Remove(uid string) {
	k.node.StopPod(uid)
	k.node.Settle()
	k.node.TakeDirty() // the node keeps the pod until then
}

// Report is the daemon's, before it has measured any pod.
func (k *Kubelet) Report() *status.Report {
	view := k.node.View()
	spans := k.spans.Snapshot()
	r := report.Of(view, target.Overlay{SpanCPUs: spans.SpanCPUs(view.Machine, view.Pods)})
	report.AddBatchRequests(r, view, nil)
	report.AddSpans(r, view, spans)
	k.machine.warnOfLacks(r, view)
	return r
}
