package request

import (
	"fmt"
	"strings"

	"github.com/corral-nri/corral/allocator"
	"github.com/corral-nri/corral/config"
	"github.com/corral-nri/corral/internal/workload"
)

// maxVariableBytes is more than a list of any machine's CPUs takes in practice.
const maxVariableBytes = 4 << 10

// A Resolver is the sources, in the order that Draft describes.
type Resolver []Source

// Pod is a pod whose annotations have been read, and dropped.
type Pod struct {
	workload.Pod
	statements []statement
}

// A statement is what a pod says to one source. It is kept even if that is off, since a reload may turn it on.
type statement struct {
	source  *Source
	reading Reading // nil if the pod says nothing that concerns a container, or with err
	err     error
	sign    string
}

// Read parses what a pod says to each source.
func (r Resolver) Read(cfg *config.Config, pod *workload.Pod) *Pod {
	read := &Pod{Pod: *pod}
	read.Annotations = nil
	for i := range r {
		source := &r[i]
		reading, err := source.Read(cfg, pod)
		sign := source.signIn(cfg, pod)
		if reading != nil || err != nil || sign != "" {
			read.statements = append(read.statements, statement{source: source, reading: reading, err: err, sign: sign})
		}
	}
	return read
}

// Trim drops the variables of a container that no source reads, and that name no claim.
func (r Resolver) Trim(c *workload.Container) {
	var kept []string
	for _, source := range r {
		for _, name := range source.Variables {
			if value, set := c.Getenv(name); set {
				kept = append(kept, name+"="+value[:min(len(value), maxVariableBytes)])
			}
		}
	}
	for _, uid := range c.ClaimUIDs() {
		kept = append(kept, workload.ClaimVariablePrefix+uid+"=")
	}
	c.Env = kept
	c.Program = strings.Clone(c.Program[:min(len(c.Program), maxVariableBytes)])
}

// Resolve returns what a container asks for. An error refuses it. The result then still has
// the container's amounts, and an origin that tells whether its pod is at fault.
func Resolve(in Input) (Resolved, error) {
	d := newDraft(in)
	err := d.resolve()
	if err != nil && d.Origin.Kind == ByDefault {
		d.Origin = Origin{Kind: ByPod, Text: "its pod's annotations"}
	}
	return d.Resolved, err
}

func newDraft(in Input) *Draft {
	d := &Draft{Input: in}
	pod := in.Pod
	d.MilliCPU, _ = in.Container.CPURequest(pod.QoS)
	d.PodMilliCPU, _ = pod.Resources.CPURequest(pod.QoS)
	d.Origin = Origin{Kind: ByDefault, Text: "the default"}
	d.Request = allocator.Request{
		Owner:       allocator.Owner{PodUID: pod.UID, Container: in.Container.Name},
		Namespace:   pod.Namespace,
		Placement:   config.Placement{Pool: config.SharedPool},
		MemoryLimit: in.Container.MemoryLimit,
		Hugepages:   in.Container.Hugepages,
		DeviceMems:  in.Node.Locality.Mems,
		Init:        in.Container.Role == workload.Init,
	}
	if pod.ShowsPod(in.Container) {
		d.MilliCPU = d.PodMilliCPU // the pod pays for its request, and not for its limit
		d.Request.PodMilliCPU = d.PodMilliCPU
	}
	d.Request.MilliCPU = d.MilliCPU
	return d
}

func (d *Draft) resolve() error {
	claims, err := d.ownClaims()
	if claims != nil {
		return d.resolveOnClaims(claims)
	}
	d.Forbidden = err
	if err := d.applySources(); err != nil {
		return err
	}
	d.applyDefaults()
	if err := d.checkNoResource(); err != nil {
		return err
	}
	if !d.Exclusive() {
		d.QoS.MayRaiseBurst = d.QoS.Burst != nil && d.Config.Pool(d.Request.Pool).AllowUnrequested
		d.addPodsNeeds()
		if d.Request.Confined() {
			return d.addDevices()
		}
		return nil
	}
	if err := d.checkExclusive(); err != nil {
		return err
	}
	d.boundByPod()
	if err := d.settleTuning(); err != nil {
		return err
	}
	if d.Origin.Kind == ByDevices {
		return nil
	}
	d.boundByPayment()
	d.addPodsNeeds()
	return d.addDevices()
}

// addDevices tells a request where its devices are. If they are yet to be chosen, any one node stands for theirs.
func (d *Draft) addDevices() error {
	d.Request.DeviceNodes = d.Node.Locality.Nodes
	if d.Node.Locality.Unchosen && d.Request.NUMA == config.NUMADevice {
		d.Request.NUMA = config.NUMASingle
	}
	return d.Node.Locality.Err
}

func (d *Draft) applySources() error {
	for _, s := range d.Pod.statements {
		if s.err != nil && s.source.isOn(d.Config) {
			return s.err
		}
	}
	for _, s := range d.Pod.statements {
		on := s.source.isOn(d.Config)
		switch {
		case on && s.reading != nil:
			if err := s.reading.Apply(d); err != nil {
				return err
			}
		case !on && s.sign != "":
			d.QoS.AddUnsupported([]string{s.source.describeOff(s.sign)})
		}
	}
	return nil
}

// addPodsNeeds has a container that chooses a place for its pod choose one with room for all of the pod.
func (d *Draft) addPodsNeeds() {
	r := &d.Request
	d.ForPod = r.OneNode || r.Scope != allocator.ContainerScope
	if r.Init && d.Exclusive() && d.Config.Pool(r.Pool).HoldForPod {
		d.ForPod = true // the containers after it reuse its CPUs
	}
	if !d.ForPod {
		return
	}
	r.PodMemoryLimit = d.Pod.Resources.MemoryLimit
	r.PodHugepages = d.Pod.Hugepages
	if r.PodHugepages == nil {
		r.PodHugepages = d.Node.PodHugepages
	}
}

// checkNoResource keeps annotations out of the pools whose CPUs the kubelet counts.
func (d *Draft) checkNoResource() error {
	if !d.Config.DevicePools || d.Origin.Kind == ByDevices {
		return nil
	}
	for _, name := range []string{d.Request.Pool, d.Request.Shared} {
		if pool := d.Config.Pool(name); pool != nil && pool.Resource != "" {
			return fmt.Errorf("pool %q is CPU-Pooler's; remove the annotation, and request the resource %s",
				name, pool.Resource)
		}
	}
	return nil
}

func (d *Draft) checkExclusive() error {
	if d.Origin.Kind == ByDevices {
		return nil
	}
	if err := d.checkSandbox(); err != nil {
		return err
	}
	countIsWritten := d.Written != nil && d.Written.CPUs > 0
	if countIsWritten {
		return nil
	}
	return d.CheckRequestIsKnown(d.Request.CPUs, d.Request.Scope)
}

func (d *Draft) checkSandbox() error {
	if d.Pod.Sandbox() == workload.GVisor {
		return fmt.Errorf("%s asks for exclusive CPUs, but gVisor runs a whole pod in one cgroup; "+
			"use a shared pool, or another runtime class", d.Origin.Text)
	}
	return nil
}

// boundByPod makes the containers that show their pod's figure share one grant of that size, and those
// that show its memory limit one promise of it.
func (d *Draft) boundByPod() {
	r := &d.Request
	if r.MemoryLimit == d.Pod.Resources.MemoryLimit {
		r.PodMemoryLimit = r.MemoryLimit
	}
	switch asked := 1000 * int64(r.CPUs); {
	case r.PodMilliCPU == 0 || r.Scope != allocator.ContainerScope:
	case asked > r.PodMilliCPU || d.Origin.Kind == ByDevices || d.Origin.Kind == ByClaim:
		r.PodMilliCPU = 0 // it does not pay by its request
	case asked == r.PodMilliCPU:
		r.Scope = allocator.PodBudgetScope
	}
}
