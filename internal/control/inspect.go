package control

import (
	"cmp"

	"github.com/sirupsen/logrus"

	"github.com/corral-nri/corral/config"
	"github.com/corral-nri/corral/internal/host/cgroup"
	"github.com/corral-nri/corral/internal/host/devices"
	"github.com/corral-nri/corral/internal/node/adopt"
	"github.com/corral-nri/corral/internal/request"
	"github.com/corral-nri/corral/internal/workload"
	"github.com/corral-nri/corral/internal/workload/crio"
	"github.com/corral-nri/corral/topology"
)

// The functions here read what the host knows of pods and containers, and NRI does not show.

// runPod tells the node of a sandbox, and of the CPUs that its cgroup allows now.
func (c *Controller) runPod(p *workload.LivePod) {
	p.Allowed = c.writer.Allowed(p.Cgroup)
	c.inspectSandbox(p)
	c.forgetStray(p.Pause)
	c.node.RunPod(p)
}

// inspectSandbox adds the facts that do not change in a sandbox's life.
func (c *Controller) inspectSandbox(p *workload.LivePod) {
	if known := c.node.Sandbox(p.ID); known != nil {
		p.Pause = known.Pause
		p.OwnsCgroup = known.OwnsCgroup
		p.CRIO = known.CRIO
		return
	}
	c.probeIdle(p)
	cgroups := c.writer.FS()
	p.Unwritable = !cgroups.Writable(p.Cgroup.Dir)
	p.OwnsCgroup = cgroups.V2 && !p.Unwritable && p.Cgroup.BelongsToPod(p.UID)
	p.Pause = sandboxCgroup(cgroups, p)
	p.CgroupPeriod = cgroups.Period(p.Cgroup.Dir)
	if c.runtime.Name == crio.Name {
		p.CRIO = crio.Read(p.Annotations)
	}
}

// sandboxCgroup returns the cgroup of a pod's pause container or virtual machine. CRI-O mostly makes none.
func sandboxCgroup(cgroups cgroup.FS, p *workload.LivePod) workload.Cgroup {
	candidates := []workload.Cgroup{p.Pause, p.Cgroup.Child("crio-", "crio-", p.ID)}
	if p.Sandbox() == workload.Kata {
		candidates = append(candidates, p.Cgroup.Child("kata_", "kata_", p.ID))
	}
	for _, candidate := range candidates {
		if cgroups.Exists(candidate.Dir) {
			return candidate
		}
	}
	return workload.Cgroup{}
}

// endedKeepers returns the sandboxes that keep CPUs, although their pause cgroup has gone.
func (c *Controller) endedKeepers() (podIDs []string) {
	cgroups := c.writer.FS()
	for _, id := range c.node.Keepers() {
		if dir := c.node.Sandbox(id).Pause.Dir; dir != "" && !cgroups.Exists(dir) {
			podIDs = append(podIDs, id)
		}
	}
	return podIDs
}

// probeNative looks whether a container that is about to start has its process in a cgroup of its own.
func (c *Controller) probeNative(id string) {
	container, podID := c.node.Container(id)
	if container == nil || c.node.RunsNatively(podID) {
		return
	}
	cgroups := c.writer.FS()
	if cgroups.Writable(container.Cgroup.Dir) && !cgroups.Empty(container.Cgroup.Dir) {
		c.node.SetRunsNatively(podID)
	}
}

// probeFormula has a container that is about to start show how the runtime weighs it, while no other has.
func (c *Controller) probeFormula(id string) {
	container, _ := c.node.Container(id)
	cgroups := c.writer.FS()
	if container == nil || container.MilliCPU == 0 || container.Cgroup.Dir == "" || !cgroups.V2 || c.votes.Decided() {
		return
	}
	if weight, err := cgroups.Weight(container.Cgroup.Dir); err == nil {
		c.votes.Count(weight, workload.SharesOf(container.MilliCPU))
	}
}

// hostFacts reads what a container's request depends on, and no more. Its sandbox must be known.
// The request is empty if it has an error.
func (c *Controller) hostFacts(
	podID string, spec workload.LiveContainer,
) (host workload.HostFacts, asks request.Resolved) {
	layout := c.node.Layout()
	if layout.Config().DevicePools {
		host.Assignment = c.checkpoint.Assignment(c.node.Sandbox(podID).UID, spec.Name)
	}
	spec.Host = host
	asks, err := c.node.Resolve(podID, &spec)
	if err != nil {
		return host, request.Resolved{}
	}
	locator := devices.Locator{HostRoot: c.options.HostRoot}
	pool := layout.Config().Pool(asks.Request.Pool)
	switch {
	case asks.Aligned(), pool != nil && pool.Locality != config.LocalityNone:
		host.Locality = locator.Locate(layout.Machine(), asks.Request.Near, spec.Devices)
	case asks.Request.OneNode || !asks.Request.Nodes.Empty():
		host.Locality.Mems = locator.Mems(layout.Machine(), spec.Devices)
	}
	c.addPodsNeeds(podID, &asks, &host)
	return host, asks
}

// inspectHugepages gives the node the kernel's counts, which change without any event.
func (c *Controller) inspectHugepages() {
	pages, err := topology.ReadHugepages(c.options.HostRoot)
	if err != nil {
		logrus.WithError(err).Warn("cannot count the hugepages; keeping the last counts")
		return
	}
	c.node.SetHugepages(pages)
}

// inspectWaiting reads the facts anew for the containers that lack what they ask for.
func (c *Controller) inspectWaiting() {
	for _, id := range c.node.Waiting() {
		spec, podID := c.node.Container(id)
		host, _ := c.hostFacts(podID, *spec)
		c.node.SetHostFacts(id, host)
	}
}

// inspectContainer adds its facts to a container whose sandbox is known, and returns the tuning that it asks for.
func (c *Controller) inspectContainer(podID string, spec *workload.LiveContainer) config.Tuning {
	c.addRole(podID, spec)
	host, asks := c.hostFacts(podID, *spec)
	spec.Host = host
	if len(spec.Hugepages) > 0 || len(host.PodHugepages) > 0 {
		c.inspectHugepages()
	}
	if !asks.Exclusive() {
		return config.Tuning{}
	}
	c.inspectPodResources(podID, spec.MilliCPU)
	return c.node.TuningAsked(podID, &spec.Container, &asks)
}

// inspectPodResources reads a pod's CPU figures from its cgroup, since its sandbox shows those of its
// creation. shownMilliCPU is a container's figure, which settles a weight that more than one request would give.
func (c *Controller) inspectPodResources(podID string, shownMilliCPU int64) {
	pod := c.node.Sandbox(podID)
	milliCPU, known := c.podMilliCPU(pod, shownMilliCPU)
	if !known {
		return
	}
	resources := pod.Resources
	if milliCPU != resources.MilliCPU {
		resources.MilliCPU = milliCPU
		if quota, err := c.writer.FS().Quota(pod.Cgroup.Dir); err == nil && quota > pod.Overhead.Quota {
			resources.Quota = quota - pod.Overhead.Quota
		} else if pod.QoS == config.Guaranteed {
			resources.Quota = resources.QuotaOf(milliCPU)
		}
	}
	// No container requests more than its pod, so this one shows the pod's limit, which a lifted quota hides.
	if shownMilliCPU > milliCPU && workload.SharesOf(shownMilliCPU) != workload.SharesOf(resources.LimitMilliCPU()) {
		resources.Quota = resources.QuotaOf(shownMilliCPU)
	}
	c.node.SetPodResources(podID, resources)
}

// podMilliCPU returns the request that the kubelet has weighed a pod's cgroup by, without the overhead.
func (c *Controller) podMilliCPU(pod *workload.LivePod, likelyMilliCPU int64) (milliCPU int64, known bool) {
	cgroups := c.writer.FS()
	if pod.Resources.MilliCPU == 0 || !pod.Cgroup.BelongsToPod(pod.UID) {
		return 0, false
	}
	shares, set := readWeight(cgroups, pod.Cgroup.Dir, 0)
	if !set { // one CPU gives the default too, but a kubelet also weighs the cgroup of all pods
		_, set = readWeight(cgroups, pod.Cgroup.KubeletRoot(), 0)
	}
	if !set || shares <= workload.MinShares { // corral gives the least weight to a pod of batch containers
		return 0, false
	}
	overhead := pod.Overhead.MilliCPU
	reported := workload.SharesOf(pod.Resources.MilliCPU + overhead)
	if cgroups.V2 {
		shares = adopt.PodSharesOf(shares, reported, workload.SharesOf(likelyMilliCPU+overhead))
	}
	if shares == reported {
		return pod.Resources.MilliCPU, true
	}
	return max(0, workload.MilliCPU(shares)-overhead), true
}

// readWeight reads a cgroup's weight or, on cgroup v1, its shares. The kernel's default counts
// as not set, unless the runtime has reported shares for the cgroup.
func readWeight(cgroups cgroup.FS, dir string, reported uint64) (weight uint64, set bool) {
	const defaultWeight = 100
	unset := uint64(workload.SharesPerCPU)
	if cgroups.V2 {
		unset = defaultWeight
	}
	weight, err := cgroups.Weight(dir)
	return weight, err == nil && (reported != 0 || weight != unset)
}

// currentMilliCPU returns the CPU request that a container's cgroup stands for. cpus is
// the size of its cpuset, the likeliest request after the one that the runtime reports.
func (c *Controller) currentMilliCPU(dir string, reported uint64, cpus int) int64 {
	cgroups := c.writer.FS()
	shares, set := readWeight(cgroups, dir, reported)
	switch {
	case !set:
		shares = reported
	case cgroups.V2:
		shares = c.votes.SharesOf(shares, reported, uint64(cpus)*workload.SharesPerCPU)
	}
	// The least weight is no request: corral gives it to batch containers.
	return cmp.Or(workload.MilliCPU(shares), workload.MilliCPU(reported))
}
