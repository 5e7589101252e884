// Package status is the daemon's report on its node, as it goes over the wire.
package status

import (
	"time"

	"github.com/corral-nri/corral/config"
	"github.com/corral-nri/corral/internal/base/bitset"
	"github.com/corral-nri/corral/topology"
)

// Report is the JSON of `corral status` and `corral plan`.
type Report struct {
	Mode      Mode      `json:"mode"`
	Started   time.Time `json:"started,omitzero"`
	Connected bool      `json:"connected"` // and synchronized
	Runtime   Runtime   `json:"runtime,omitzero"`
	Config    Config    `json:"config"`

	// Node is the name that Kubernetes has for this machine, if the daemon was told.
	Node string `json:"node,omitempty"`
	// Instance names this daemon. The chart passes its pod's UID, by which an agent knows its own daemon.
	Instance string `json:"instance,omitempty"`
	// Paths are where the daemon finds the host, for commands that run beside it.
	Paths Paths `json:"paths,omitzero"`
	// StandingBack says why corral leaves the node alone, in the mode of that name.
	StandingBack string `json:"standingBack,omitempty"`

	Machine   *topology.Machine  `json:"machine"`
	Hugepages topology.Hugepages `json:"hugepages,omitzero"` // the kernel's counts; nil where they are unknown
	Reserved  bitset.Set         `json:"reserved"`
	Pools     []Pool             `json:"pools"`

	Containers []Container `json:"containers"`           // by namespace, pod and name
	Claims     []Claim     `json:"claims,omitempty"`     // by namespace and name
	Refusals   []Refusal   `json:"refusals"`             // the recent ones, oldest first
	Placements []Placement `json:"placements,omitempty"` // likewise
	Warnings   []string    `json:"warnings,omitempty"`
	Repairs    Repairs     `json:"repairs"`

	Colocation *Colocation `json:"colocation,omitempty"`
	Locality   Locality    `json:"locality,omitzero"`
	HasFacts   bool        `json:"hasFacts,omitempty"` // from the agent

	// Revision changes with the containers, the pools and the mode, but not with spans. It means nothing else.
	Revision uint64 `json:"revision,omitempty,string"`
}

// Placement is a container that was given the place that it asked for.
type Placement struct {
	Name
	PodUID string     `json:"podUID"`
	ID     string     `json:"id"`
	Pool   string     `json:"pool"`
	CPUs   bitset.Set `json:"cpus,omitzero"` // its exclusive ones
	Nodes  bitset.Set `json:"numaNodes,omitzero"`
	Source string     `json:"source"`
	// PassedOver is a sentence that says why its pod's annotation gave it no exclusive CPUs, as after a resize.
	PassedOver string `json:"passedOver,omitempty"`
}

// Repairs counts what other writers changed and corral put back, since it started.
type Repairs struct {
	CPUs  uint64 `json:"cpus"`
	Mems  uint64 `json:"mems"`
	Quota uint64 `json:"quota"`
	QoS   uint64 `json:"qos"` // colocation's settings
	// Contested is the number of cgroups that another writer keeps changing now.
	Contested int `json:"contested"`
	// Failing is the number of cgroups that are there, and whose last write failed.
	Failing int `json:"failing"`
}

// Mode says what corral does with its decisions.
type Mode string

// The modes.
const (
	Active   Mode = "active"
	Standby  Mode = "standby" // another copy holds the node's lock
	Waiting  Mode = "waiting" // for the agent's first pool file
	DryRun   Mode = "dry-run"
	Released Mode = "released"
	Plan     Mode = "plan"
	// StandingBack means that another manager owns the node's CPUs.
	StandingBack Mode = "standing-back"
)

// Paths are the daemon's flags of the same names.
type Paths struct {
	HostRoot   string `json:"hostRoot"`
	NRISocket  string `json:"nriSocket"`
	KubeletDir string `json:"kubeletDir,omitempty"` // on the host; empty means the kubelet's own --root-dir
}

// Runtime is the container runtime at the other end of the NRI socket.
type Runtime struct {
	Name    string `json:"name"`
	Version string `json:"version"`
	NRI     string `json:"nri"`
}

// Config is the state of the pool file.
type Config struct {
	Path     string      `json:"path,omitempty"`
	File     config.File `json:"file,omitzero"`   // the one in force
	Error    string      `json:"error,omitempty"` // why the file on disk is not the one in force
	Warnings []string    `json:"warnings,omitempty"`

	// These count the changes of the file since corral started, good and bad.
	Reloads    uint64 `json:"reloads"`
	Rejections uint64 `json:"rejections"`
}

// PoolFiles is what the agent hands the daemon, to choose its pool file from.
type PoolFiles struct {
	Source string            `json:"source"`
	Files  map[string]string `json:"files"`
	Labels map[string]string `json:"labels"`
}

// Pool is a pool as it stands.
type Pool struct {
	Name    string          `json:"name"`
	Type    config.PoolType `json:"type"`
	Borrows bool            `json:"borrows"` // has no CPUs of its own, and uses the shared pool's
	// Disabled means that no new container may use it.
	Disabled bool `json:"disabled,omitempty"`
	// Locality is the pool file's word, or empty for none.
	Locality string `json:"locality,omitempty"`
	// CPUs is where a shared pool's containers run now; for an exclusive
	// pool, what it owns or, if it borrows, what it has borrowed.
	CPUs       bitset.Set `json:"cpus"`
	Containers int        `json:"containers"`

	RequestedMilliCPU int64 `json:"requestedMilliCPU"` // shared pools only
	// ExcessMilliCPU is above 0 in a shared pool that is overfilled. It is by how much the requests
	// exceed the pool's CPUs, counting those of the other shared pools that have only these CPUs.
	ExcessMilliCPU int64 `json:"excessMilliCPU,omitempty"`

	// The rest is for exclusive pools. Free is what a new grant may choose
	// from; Largest counts whole cores, and what the shared pool must keep.
	Free           bitset.Set `json:"free"`
	Largest        int        `json:"largest"`
	LargestOneNode int        `json:"largestOneNode"`

	// Groups is set in a pool that serves claims.
	Groups []Group `json:"groups,omitempty"`
}

// Name identifies a container to a person.
type Name struct {
	Namespace string `json:"namespace"`
	Pod       string `json:"pod"`
	Name      string `json:"name"`
}

func (n Name) String() string { return n.Namespace + "/" + n.Pod + "/" + n.Name }

// State is where a container is in its life.
type State string

// The states.
const (
	Created State = "created"
	Running State = "running"
	Held    State = "held" // stopped, and its CPUs are kept for its pod
	Planned State = "planned"
)

// Container is one container's placement.
type Container struct {
	Namespace string `json:"namespace"`
	Pod       string `json:"pod"`
	Name      string `json:"name"`
	PodUID    string `json:"podUID,omitempty"`
	ID        string `json:"id,omitempty"`
	State     State  `json:"state"`

	Pool     string     `json:"pool"`
	CPUs     bitset.Set `json:"cpus"` // its whole cpuset
	MilliCPU int64      `json:"milliCPU"`
	Current  bitset.Set `json:"current,omitzero"` // in a dry run, the cpuset that it really has

	Exclusive     bool       `json:"exclusive"`
	ExclusiveCPUs bitset.Set `json:"exclusiveCPUs,omitzero"` // CPUs, less those of a `shared` option
	Idle          bitset.Set `json:"idle,omitzero"`          // kept empty for it
	PodCPUs       bitset.Set `json:"podCPUs,omitzero"`       // with `scope: pod`, the whole set
	NUMANodes     bitset.Set `json:"numaNodes,omitzero"`     // of its grant, or those that a shared container must stay on
	L3Caches      int        `json:"l3Caches,omitempty"`
	Mems          bitset.Set `json:"mems,omitzero"` // where its memory is bound, if it is
	Promises      []Promise  `json:"promises,omitempty"`

	// Claims names the ResourceClaims, of its namespace, that its CPUs come from.
	Claims []string `json:"claims,omitempty"`

	// Span is set in a pool with locality.
	Span *Span `json:"span,omitempty"`

	// Tuning is set for a running container that asks for any.
	Tuning *Tuning `json:"tuning,omitempty"`

	// Verified is set once corral has read the placement back from the container's cgroup.
	Verified bool `json:"verified"`

	Why      []string `json:"why"`                // sentences for `corral explain`
	Waiting  string   `json:"waiting,omitempty"`  // why it runs without what it asked for
	Warnings []string `json:"warnings,omitempty"` // such as a placement that cannot be verified

	// RestartRefusal is set for a running container that would be refused if it restarted now.
	RestartRefusal *RestartRefusal `json:"restartRefusal,omitempty"`
}

// RestartRefusal is the answer that a running container would get if it restarted, as after its pool was renamed.
type RestartRefusal struct {
	Reason  string `json:"reason"` // as in a Refusal
	Message string `json:"message"`
}

// Promise is the part of a bound container's memory limit, or of its hugepages, that one NUMA node is to hold.
type Promise struct {
	Node     int   `json:"node"`
	PageSize int64 `json:"pageSize,omitempty"` // 0 for ordinary memory
	Bytes    int64 `json:"bytes"`
}

// FullName returns the container's name with its pod's.
func (c Container) FullName() Name { return Name{c.Namespace, c.Pod, c.Name} }

// Refusal is a container that was not created, or not resized.
type Refusal struct {
	Namespace string    `json:"namespace"`
	Pod       string    `json:"pod"`
	Name      string    `json:"name"`
	PodUID    string    `json:"podUID,omitempty"`
	Reason    string    `json:"reason"` // one of a fixed set of words
	Message   string    `json:"message"`
	Time      time.Time `json:"time,omitzero"` // of the latest attempt
	Count     int       `json:"count"`
}

// FullName returns the container's name with its pod's.
func (r Refusal) FullName() Name { return Name{r.Namespace, r.Pod, r.Name} }
