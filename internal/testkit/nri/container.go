package nri

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/containerd/nri/pkg/api"
)

// Spec describes a container.
type Spec struct {
	Name string // "app" if empty
	Resources
	Env, Annotations map[string]string
	Devices          []*api.LinuxDevice
	CDIDevices       []string
	Hugepages        map[string]uint64 // such as "2MB" to bytes
	Privileged       bool
	Hooks            *api.Hooks
}

type phase int

const (
	announced phase = iota // the plugins have been asked, and the runtime does not list it yet
	created
	running
	exited  // its process has ended, and the stop event is still owed
	stopped // the stop event is sent
)

func (p phase) state() api.ContainerState {
	switch p {
	case announced:
		return api.ContainerState_CONTAINER_UNKNOWN
	case created:
		return api.ContainerState_CONTAINER_CREATED
	case running:
		return api.ContainerState_CONTAINER_RUNNING
	default:
		return api.ContainerState_CONTAINER_STOPPED
	}
}

// Container is a container. Its Env and Annotations are as adjusted.
type Container struct {
	Spec
	ID  string
	Pod *Pod
	// PID is what the runtime reports of its first process. A test may set it.
	PID uint32
	// First is what it saw with its first instruction.
	First Resources
	// Adjustment is the reply to its creation.
	Adjustment *api.ContainerAdjustment

	r         *Runtime
	phase     phase
	createdAt int64     // in Unix nanoseconds
	stored    Resources // the runtime's copy, with every update
	original  Resources // the copy at its creation, which CRI-O goes back to when it restarts
}

// Live reports whether it is created or running.
func (c *Container) Live() bool { return c.phase == created || c.phase == running }

// Running reports whether its process runs.
func (c *Container) Running() bool { return c.phase == running }

func (c *Container) String() string {
	return c.Pod.Name + "/" + c.Name + "#" + strings.TrimLeft(c.ID, "0")
}

// Stored returns the runtime's copy of its resources.
func (c *Container) Stored() Resources {
	defer c.r.lock()()
	return c.stored
}

// Cgroups returns its cgroup and then, under crun with systemd, the child that it runs in.
func (c *Container) Cgroups() []Cgroup {
	scope, _ := c.Pod.child(c.ID)
	if c.r.CRIO && c.r.Systemd {
		return []Cgroup{scope, {r: c.r, dir: scope.dir + "/container"}}
	}
	return []Cgroup{scope}
}

// hasCgroup reports whether its cgroup is complete. CRI-O makes it at creation, and containerd at the start.
func (c *Container) hasCgroup() bool {
	if c.r.Cgroups == NoCgroups {
		return false
	}
	return c.phase == running || (c.phase == created && c.r.CRIO)
}

// Actual returns the lists and the quota that bind it. Empty lists mean
// unpinned; where two levels of cgroup v1 disagree, CPUs shows both and does not parse.
func (c *Container) Actual() Resources {
	defer c.r.lock()()
	return c.actual()
}

func (c *Container) actual() Resources {
	if !c.hasCgroup() {
		actual := Resources{CPUs: c.stored.CPUs, Mems: c.stored.Mems, Quota: c.stored.Quota}
		if actual.Quota <= 0 {
			actual.Quota = noQuota
		}
		return actual
	}
	levels := c.Cgroups()
	innermost := levels[len(levels)-1]
	outer := levels[0].Get()
	inner := innermost.Get()
	actual := Resources{
		CPUs:  innermost.Effective().String(),
		Mems:  cmp.Or(inner.Mems, outer.Mems),
		Quota: max(outer.Quota, inner.Quota),
	}
	if c.r.Cgroups == V1 && inner.CPUs != outer.CPUs {
		actual.CPUs = outer.CPUs + " above " + inner.CPUs
	}
	return actual
}

// apply is the OCI runtime's create or update.
func (c *Container) apply(to Resources) {
	levels := c.Cgroups()
	levels[len(levels)-1].make()
	c.r.Units.set(levels[0], to)
	for _, level := range levels {
		level.Set(to)
	}
}

func (c *Container) message() *api.Container {
	_, path := c.Pod.child(c.ID)
	m := &api.Container{
		Id:           c.ID,
		PodSandboxId: c.Pod.ID,
		Name:         c.Name,
		State:        c.phase.state(),
		CreatedAt:    c.createdAt,
		Pid:          c.PID,
		Annotations:  maps.Clone(c.Annotations),
		Hooks:        c.Hooks,
		Linux:        &api.LinuxContainer{CgroupsPath: path, Resources: c.stored.message(), Devices: c.Devices},
	}
	for _, name := range slices.Sorted(maps.Keys(c.Env)) {
		m.Env = append(m.Env, name+"="+c.Env[name])
	}
	for _, name := range c.CDIDevices {
		m.CDIDevices = append(m.CDIDevices, &api.CDIDevice{Name: name})
	}
	m.Linux.Scheduler = c.Adjustment.GetLinux().GetScheduler()
	resources := m.Linux.Resources
	for size, limit := range c.Hugepages {
		resources.HugepageLimits = append(resources.HugepageLimits, &api.HugepageLimit{PageSize: size, Limit: limit})
	}
	resources.Devices = []*api.LinuxDeviceCgroup{{Allow: c.Privileged, Access: "rwm"}}
	return m
}

func (c *Container) adjust(a *api.ContainerAdjustment) {
	c.Adjustment = a
	c.stored = c.stored.with(resourcesOf(a.GetLinux().GetResources()))
	for _, variable := range a.GetEnv() {
		setOrRemove(c.Env, variable.Key, variable.Value)
	}
	for _, key := range slices.Sorted(maps.Keys(a.GetAnnotations())) { // removals sort first
		setOrRemove(c.Annotations, key, a.Annotations[key])
	}
}

// setOrRemove applies one entry of an adjustment, whose key may be marked for removal.
func setOrRemove(entries map[string]string, key, value string) {
	key, removed := api.IsMarkedForRemoval(key)
	if removed {
		delete(entries, key)
		return
	}
	entries[key] = value
}
