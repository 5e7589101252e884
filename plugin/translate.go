package plugin

import (
	"cmp"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/containerd/nri/pkg/api"

	"github.com/corral-nri/corral/config"
	"github.com/corral-nri/corral/internal/base/bitset"
	"github.com/corral-nri/corral/internal/control"
	"github.com/corral-nri/corral/internal/target"
	"github.com/corral-nri/corral/internal/workload"
)

// What corral tells a container.
const (
	envPool  = "CORRAL_POOL"
	envCPUs  = "CORRAL_CPUS"
	envNodes = "CORRAL_NUMA_NODES"
	// quotaAnnotation keeps the quota, for giving it back once it has been lifted, at creation or later.
	quotaAnnotation = "corral.nri.io/lifted-quota"

	crunSubgroupAnnotation = "run.oci.systemd.subgroup"
)

func podOf(p *api.PodSandbox) *workload.LivePod {
	linux := p.GetLinux()
	pod := &workload.LivePod{
		Pod: workload.Pod{
			UID:            cmp.Or(p.GetUid(), p.GetId()),
			Namespace:      p.GetNamespace(),
			Name:           p.GetName(),
			RuntimeHandler: p.GetRuntimeHandler(),
			Labels:         p.GetLabels(),
			Annotations:    p.GetAnnotations(),
			QoS:            qosOf(linux.GetCgroupParent()),
			Resources:      resourcesOf(linux.GetPodResources()),
		},
		ID:       p.GetId(),
		Cgroup:   workload.ParseCgroup(linux.GetCgroupParent()),
		Pause:    workload.ParseCgroup(linux.GetCgroupsPath()),
		Overhead: resourcesOf(linux.GetPodOverhead()),
	}
	if pod.Pause.Dir == "" || pod.Pause.Dir == pod.Cgroup.Dir { // containerd 2 leaves it out
		pod.Pause = pod.Cgroup.Child("", "cri-containerd-", pod.ID)
	}
	return pod
}

func resourcesOf(r *api.LinuxResources) workload.Resources {
	return workload.Resources{
		MilliCPU:    workload.MilliCPU(r.GetCpu().GetShares().GetValue()),
		Quota:       max(0, r.GetCpu().GetQuota().GetValue()),
		Period:      int64(r.GetCpu().GetPeriod().GetValue()),
		MemoryLimit: max(0, r.GetMemory().GetLimit().GetValue()),
	}
}

// qosOf reads the class from the pod's cgroup, since no field gives it.
func qosOf(cgroupParent string) config.QoS {
	for word := range strings.FieldsFuncSeq(cgroupParent, func(c rune) bool { return c == '/' || c == '-' || c == '.' }) {
		switch word {
		case "burstable":
			return config.Burstable
		case "besteffort":
			return config.BestEffort
		}
	}
	return config.Guaranteed
}

func containerOf(c *api.Container) workload.LiveContainer {
	resources := c.GetLinux().GetResources()
	spec := workload.LiveContainer{
		Container: workload.Container{
			Name:      c.GetName(),
			Resources: resourcesOf(resources),
			Hugepages: hugepagesOf(resources),
			Env:       c.GetEnv(),
			Devices:   devicesOf(c),
		},
		ID:             c.GetId(),
		Cgroup:         workload.ParseCgroup(c.GetLinux().GetCgroupsPath()),
		Subgroup:       c.GetAnnotations()[crunSubgroupAnnotation],
		SpecCPUs:       list(resources.GetCpu().GetCpus()),
		SpecMems:       list(resources.GetCpu().GetMems()),
		SpecRealTime:   c.GetLinux().GetScheduler().GetPriority() > 0,
		PlacedByCorral: placedByCorral(c),
		ShowsHugepages: len(resources.GetHugepageLimits()) > 0,
		HookDevices:    mayHaveHookDevices(c),
	}
	spec.Monitor = conmonOf(spec.Cgroup, spec.ID)
	if args := c.GetArgs(); len(args) > 0 {
		spec.Program = args[0]
	}
	return spec
}

func hugepagesOf(resources *api.LinuxResources) (bytes map[int64]int64) {
	const unlimited = 1 << 60
	for _, limit := range resources.GetHugepageLimits() {
		// The kubelet lists every page size, with 0 for those not asked for.
		size := pageSize(limit.GetPageSize())
		if size <= 0 || limit.GetLimit() == 0 || limit.GetLimit() >= unlimited {
			continue
		}
		if bytes == nil {
			bytes = map[int64]int64{}
		}
		bytes[size] = int64(limit.GetLimit())
	}
	return bytes
}

// conmonOf returns the cgroup that CRI-O gives a container's monitor, beside the container's own.
func conmonOf(container workload.Cgroup, id string) workload.Cgroup {
	if !strings.HasPrefix(path.Base(container.Dir), "crio-") {
		return workload.Cgroup{}
	}
	return workload.ParseCgroup(path.Dir(container.Dir)).Child("crio-conmon-", "crio-conmon-", id)
}

// mayHaveHookDevices reports whether something may widen a container's device filter after the runtime has set it.
// NVIDIA's legacy runtime adds its hook after NRI's turn, so only the variable that it reads shows.
func mayHaveHookDevices(c *api.Container) bool {
	const nvidiaMajor = 195
	gpus, _ := env(c, "NVIDIA_VISIBLE_DEVICES")
	isGPU := func(d *api.LinuxDevice) bool { return d.GetMajor() == nvidiaMajor }
	declared := slices.ContainsFunc(c.GetLinux().GetDevices(), isGPU)
	hooks := c.GetHooks()
	return gpus != "" && gpus != "void" && !declared || len(hooks.GetPrestart())+len(hooks.GetCreateRuntime()) > 0
}

// pageSize reads the cgroup's spelling, such as "2MB", in which the units are binary.
func pageSize(text string) int64 {
	for i, unit := range []string{"KB", "MB", "GB"} {
		if number, ok := strings.CutSuffix(text, unit); ok {
			n, _ := strconv.ParseInt(number, 10, 16)
			return n << (10 * (i + 1))
		}
	}
	return 0
}

func devicesOf(c *api.Container) (devices workload.Devices) {
	// A privileged container has all of the host's devices, which says nothing of those it uses.
	privileged := slices.ContainsFunc(c.GetLinux().GetResources().GetDevices(), func(rule *api.LinuxDeviceCgroup) bool {
		return rule.GetAllow() && rule.GetMajor() == nil && (rule.GetType() == "" || rule.GetType() == "a")
	})
	for _, d := range c.GetLinux().GetDevices() {
		if !privileged {
			devices.AddFile(workload.DeviceFile{
				Path:  d.GetPath(),
				Block: d.GetType() == "b",
				Major: d.GetMajor(),
				Minor: d.GetMinor(),
			})
		}
	}
	for _, variable := range c.GetEnv() {
		name, value, _ := strings.Cut(variable, "=")
		devices.AddVariable(name, value)
	}
	for _, d := range c.GetCDIDevices() {
		devices.AddCDI(d.GetName())
	}
	devices.Privileged = privileged
	return devices
}

func env(c *api.Container, name string) (value string, ok bool) {
	for _, variable := range c.GetEnv() {
		if key, v, _ := strings.Cut(variable, "="); key == name {
			value = v
			ok = true
		}
	}
	return value, ok
}

func list(text string) bitset.Set {
	set, _ := bitset.Parse(text) // what does not parse is no placement
	return set
}

func seenOf(pod *workload.LivePod, c *api.Container) control.Seen {
	cpu := c.GetLinux().GetResources().GetCpu()
	seen := control.Seen{
		LiveContainer: containerOf(c),
		Pod:           pod,
		CreatedAt:     c.GetCreatedAt(),
		PID:           int(c.GetPid()),
		Started:       c.GetState() != api.ContainerState_CONTAINER_CREATED,
		Shares:        cpu.GetShares().GetValue(),
	}
	seen.Settings = target.Settings{CPUs: seen.SpecCPUs, Mems: seen.SpecMems, Unthrottled: cpu.GetQuota().GetValue() < 0}
	seen.EnvPool, _ = env(c, envPool)
	if cpu.GetCpus() != "" { // corral sets the cpuset with the variable, so without one that is forged
		cpus, _ := env(c, envCPUs)
		seen.EnvCPUs = list(cpus)
	}
	if seen.Settings.Unthrottled { // otherwise it has its quota or never had one, and the annotation may be forged
		seen.Quota, _ = strconv.ParseInt(c.GetAnnotations()[quotaAnnotation], 10, 64)
	}
	return seen
}

// listOf returns the sandboxes, and the containers that have yet to stop.
func listOf(pods []*api.PodSandbox, containers []*api.Container) ([]*workload.LivePod, []control.Seen) {
	sandboxes := make([]*workload.LivePod, len(pods))
	byID := make(map[string]*workload.LivePod, len(pods))
	for i, p := range pods {
		sandboxes[i] = podOf(p)
		byID[p.GetId()] = sandboxes[i]
	}
	seen := make([]control.Seen, 0, len(containers))
	for _, c := range containers {
		if ended(c) {
			continue
		}
		podID := c.GetPodSandboxId()
		if byID[podID] == nil { // containerd does not list a sandbox whose pause container has died
			byID[podID] = podOf(&api.PodSandbox{Id: podID})
			sandboxes = append(sandboxes, byID[podID])
		}
		seen = append(seen, seenOf(byID[podID], c))
	}
	return sandboxes, seen
}

func ended(c *api.Container) bool {
	return c.GetState() == api.ContainerState_CONTAINER_STOPPED || c.GetFinishedAt() > 0
}
