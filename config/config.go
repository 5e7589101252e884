// Package config is the pool file and the placement options that rules and
// annotations share: types, defaults and validation.
package config

import (
	"fmt"
	"strings"

	"k8s.io/utils/cpuset"
)

// The built-in pools. The last exists only where the file has no reclaimed pool.
const (
	SharedPool    = "shared"
	ExclusivePool = "exclusive"
	ReclaimedPool = "reclaimed"
)

// Config is a pool file that is valid in itself. Whether it suits a machine is
// for allocator.NewLayout to say.
type Config struct {
	File File // that it was read from
	// NodeSelector holds the labels that a node must have to get this file of several.
	NodeSelector map[string]string

	// Dialects are those that pods may speak. nil stands for the default ones.
	Dialects []Dialect

	Reserved Reserved
	Pools    []Pool // in the file's order, then the built-in ones that it left out
	Rules    []Rule

	Colocation Colocation
	Katalyst   KatalystOptions

	// Empty is set if the file had no settings at all, which is also how a
	// file looks between being truncated and being written.
	Empty bool

	// The rest is set by the reader of another project's format.

	// DevicePools means that the kubelet hands out the pools' CPUs as devices. There is no built-in exclusive pool.
	DevicePools bool
	// Lenient lets pools overlap, and makes it a warning where they do not suit the machine.
	Lenient bool
	// MatchAnyLabel means that one label of NodeSelector is enough, and that the file is no other node's fallback.
	MatchAnyLabel bool

	notes Problems // its own warnings, apart from those of the files beside it
}

// Default returns the configuration of a node without a pool file.
func Default() *Config {
	return &Config{Pools: []Pool{
		{Name: SharedPool, Type: Shared},
		{Name: ExclusivePool, Type: Exclusive},
		{Name: ReclaimedPool, Type: Reclaimed},
	}}
}

// Pool returns the pool of that name, in any letter case, or nil.
func (c *Config) Pool(name string) *Pool {
	for i := range c.Pools {
		pool := &c.Pools[i]
		if len(pool.Name) == len(name) && strings.EqualFold(pool.Name, name) {
			return pool
		}
	}
	return nil
}

// FirstOf returns the first pool of a type that serves neither claims nor one of CPU-Pooler's resources, or nil.
func (c *Config) FirstOf(kind PoolType) *Pool {
	for i := range c.Pools {
		pool := &c.Pools[i]
		if pool.Type == kind && pool.Resource == "" && !pool.DRA {
			return pool
		}
	}
	return nil
}

// NearDevices lists the devices that pools are near.
func (c *Config) NearDevices() []string {
	var names []string
	for i := range c.Pools {
		if near := c.Pools[i].Near; near != "" {
			names = append(names, near)
		}
	}
	return names
}

// Reserved names the CPUs that are never granted exclusively.
type Reserved struct {
	CPUs   *cpuset.CPUSet // nil means the kubelet's, or else the first core
	Count  int            // in place of CPUs: the kubelet's, and the first cores up to this many CPUs
	Strict bool           // keep shared containers off them too
	Line   int
}

// PoolType says how a pool's containers hold its CPUs.
type PoolType string

// The types of pool.
const (
	Shared    PoolType = "shared"
	Exclusive PoolType = "exclusive"
	Reclaimed PoolType = "reclaimed"
)

// Pool is a named source of CPUs. At most one of CPUs, Isolated, OnReserved, Count and
// CountPerNUMA is set; with none, it borrows from the shared pool.
type Pool struct {
	Name         string
	Type         PoolType
	CPUs         cpuset.CPUSet
	Isolated     bool // the CPUs of the kernel's isolcpus
	OnReserved   bool // the reserved CPUs
	Count        int
	CountPerNUMA int

	// At most one of these keeps a count to some NUMA nodes.
	Near      string // a PCI address or a network interface
	NUMANodes cpuset.CPUSet

	// Defaults has the options of a container that does not give them. It names no pool.
	Defaults Placement

	Namespaces       Namespaces // that may use it
	Allow            []string   // the options that a pod may set; nil means all but tuning
	Min              int        // the least that borrowers leave of the shared pool
	MaxPerNamespace  int        // idle siblings included; 0 means no limit
	HoldForPod       bool       // keep a stopped container's CPUs until its pod ends
	AllowUnrequested bool       // let a container have more than its CPU request and limit say
	Disabled         bool       // no container may use it
	Counted          bool       // the scheduler counts its units although it borrows
	Convert          bool       // the webhook turns its pods' requests into batch resources
	Tuning           Tuning
	MaxPriority      int // of a real-time policy that a pod or a rule gives; 0 means that of Tuning
	Locality         Locality

	DRA     bool     // it serves ResourceClaims, and nothing else
	GroupBy Grouping // of its CPUs into the devices that claims ask for

	// These are for CPU-Pooler's pools, whose CPUs the kubelet hands out as devices.
	Resource   string
	AllThreads bool // a listed CPU stands for its whole core

	Line int // 0 for a built-in pool
}

// HasCount reports whether corral picks the pool's CPUs.
func (p *Pool) HasCount() bool { return p.Count > 0 || p.CountPerNUMA > 0 }

// HasOwnCPUs reports whether the file gives the pool CPUs, by a list, a word or a count.
func (p *Pool) HasOwnCPUs() bool {
	return p.HasCount() || p.Isolated || p.OnReserved || !p.CPUs.IsEmpty()
}

// Locality says what a shared pool's pods are kept together on.
type Locality uint8

// The values of a shared pool's locality.
const (
	LocalityNone Locality = iota
	LocalityNUMA
	LocalityL3
)

var localityNames = []string{"none", "numa", "l3"}

// String returns the pool file's word.
func (l Locality) String() string { return localityNames[l] }

// Rule places containers that have no annotation.
type Rule struct {
	Name   string // that messages use; it may be empty
	Match  Match
	Use    Placement
	Tuning TuningOptions // of its use
	Line   int
}

// String names the rule in a message.
func (r *Rule) String() string {
	if r.Name != "" {
		return fmt.Sprintf("rule %q", r.Name)
	}
	return fmt.Sprintf("rule on line %d", r.Line)
}

// QoS is a pod's Kubernetes QoS class.
type QoS string

// The QoS classes.
const (
	Guaranteed QoS = "Guaranteed"
	Burstable  QoS = "Burstable"
	BestEffort QoS = "BestEffort"
)

// Match selects containers. Every field that is set must hold.
type Match struct {
	QoS            QoS
	WholeCPUs      *bool
	Namespaces     Namespaces
	Labels         map[string]string
	Container      string
	RuntimeHandler string
}

// Placement is the value of an annotation or a rule's `use`, but for its tuning. The zero value
// of each field but Pool is its default.
type Placement struct {
	Pool   string
	CPUs   int // 0 means the container's CPU request
	NUMA   NUMA
	L3     L3
	SMT    SMT
	Memory Memory
	Near   string // a PCI address or a network interface
	Shared string // a shared pool whose CPUs the container gets as well

	MemoryKinds MemoryKinds
	// WholePod is `scope: pod`: one aligned set of CPUs for all of the pod's containers.
	WholePod bool

	// Stated has the options that were given their zero values, which a pool's defaults must not replace.
	Stated Options
}

// Options is a set of the options whose zero value can be written.
type Options uint8

// The members.
const (
	OptionNUMA Options = 1 << iota
	OptionL3
	OptionSMT
	OptionMemory
)

// NUMA says how a grant lies over NUMA nodes.
type NUMA uint8

// The values of the numa option.
const (
	NUMAPrefer NUMA = iota
	NUMASingle
	NUMADevice
	NUMASpread
)

// L3 says how a grant lies over L3 caches.
type L3 uint8

// The values of the l3 option.
const (
	L3Pack L3 = iota
	L3Spread
	L3Exclusive
)

// SMT says how a grant treats the threads of a core.
type SMT uint8

// The values of the smt option.
const (
	SMTWholeCores SMT = iota
	SMTOnePerCore
	SMTAny
)

// Memory says when a container's memory is bound to its CPUs' nodes.
type Memory uint8

// The values of the memory option.
const (
	MemoryAuto Memory = iota
	MemoryLocal
	MemoryAny
	MemoryStrict
)

// MemoryKinds is a set of the kinds of memory node that a container may use. The empty set stands for DRAM.
type MemoryKinds uint8

// The members of the memoryKinds option.
const (
	DRAM MemoryKinds = 1 << iota
	HBM
	PMEM
)
