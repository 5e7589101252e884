package allocator

import (
	"fmt"
	"slices"

	"k8s.io/utils/cpuset"

	"github.com/corral-nri/corral/config"
	"github.com/corral-nri/corral/internal/base/bitset"
	"github.com/corral-nri/corral/topology"
)

// NewLayout lays a pool file on a machine. Where the problems include an
// error, the file does not suit the machine and the layout is the nearest one
// that works, which is what a running node needs when its CPUs go offline.
//
// A pool with a count keeps the CPUs that the machine says it was dealt.
func NewLayout(m *topology.Machine, cfg *config.Config) (*Layout, config.Problems) {
	b := buildLayout(m, cfg, nil)
	return b.Layout, excuse(b.problems, m, cfg)
}

// Redeal is NewLayout for a running node, where held has the CPUs that each pool's holders have. The layout's
// machine carries what was dealt, so that NewLayout makes the same layout of it.
func Redeal(m *topology.Machine, cfg *config.Config, held map[string]bitset.Set) (*Layout, config.Problems) {
	b := buildLayout(m, cfg, held)
	b.machine = m.WithPools(b.record())
	return b.Layout, excuse(b.problems, m, cfg)
}

// excuse turns errors into warnings where the pool file is not at fault. What is in the way can change under a
// good file, and to reject the file then would leave the node with no pools at its next start.
func excuse(problems config.Problems, m *topology.Machine, cfg *config.Config) config.Problems {
	fresh := m.WithPools(topology.Pools{Near: m.Pools.Near})
	var note string
	switch {
	case problems.Err() == nil:
		return problems
	case len(m.Pools.Dealt) > 0 && suits(fresh, cfg):
		note = " (a fresh node has room, but here the other pools keep their CPUs)"
	case onlyKubeletIsInTheWay(fresh, cfg):
		note = fmt.Sprintf(" (the kubelet's reservedSystemCPUs take CPU %s; reserved.cpus overrules them)",
			m.Kubelet.Reserved)
	default:
		return problems
	}
	for i, p := range problems {
		if !p.Warning {
			problems[i].Warning = true
			problems[i].Message += note
		}
	}
	return problems
}

func suits(m *topology.Machine, cfg *config.Config) bool {
	return buildLayout(m, cfg, nil).problems.Err() == nil
}

func buildLayout(m *topology.Machine, cfg *config.Config, held map[string]bitset.Set) *layoutBuilder {
	b := &layoutBuilder{
		Layout: &Layout{
			machine:  m,
			config:   cfg,
			hw:       indexHardware(m),
			isolated: bitset.From(m.Isolated.Intersection(m.Online)),
			pools:    map[string]*pool{},
		},
		held: held,
	}
	for _, cpus := range held {
		b.anyHeld = b.anyHeld.Or(cpus)
	}
	b.reserve()
	for _, p := range cfg.Pools {
		b.pools[p.Name] = &pool{Pool: p}
	}
	b.shared = b.pools[config.SharedPool]
	// Lists go first, so that counted pools are picked from what they leave.
	for _, p := range cfg.Pools {
		if p.Isolated || !p.CPUs.IsEmpty() {
			b.assignListed(b.pools[p.Name])
		}
	}
	b.reserveCount()
	b.assignCounted()
	b.fillShared()
	for _, p := range cfg.Pools {
		b.finish(b.pools[p.Name])
	}
	if cfg.Reserved.Strict && !slices.ContainsFunc(cfg.Pools, func(p config.Pool) bool { return p.OnReserved }) {
		b.hostOnly = b.reserved
	}
	b.warnOfUnboundMemory()
	slices.SortStableFunc(b.problems, func(x, y config.Problem) int { return x.Line - y.Line })
	return b
}

type layoutBuilder struct {
	*Layout
	held    map[string]bitset.Set // by pool
	anyHeld bitset.Set

	dealt    topology.Pools // but for Near
	owned    bitset.Set
	problems config.Problems
}

func (b *layoutBuilder) fail(line int, format string, args ...any) {
	b.problems = append(b.problems, config.Problem{
		Line:    line,
		Message: fmt.Sprintf(format, args...),
		Warning: b.config.Lenient,
	})
}

func (b *layoutBuilder) warn(line int, format string, args ...any) {
	b.problems = append(b.problems, config.Problem{Line: line, Message: fmt.Sprintf(format, args...), Warning: true})
}

func (b *layoutBuilder) onlinePart(line int, what string, listed cpuset.CPUSet) bitset.Set {
	cpus := bitset.From(listed)
	offline := bitset.From(b.machine.Offline)
	if missing := cpus.Minus(b.hw.online).Minus(offline); !missing.Empty() {
		b.fail(line, "%s: this machine has no CPU %s; choose from %s", what, missing, b.hw.online)
	}
	if off := cpus.And(offline); !off.Empty() {
		b.warn(line, "%s: CPU %s is offline, and is left out", what, off)
	}
	return cpus.And(b.hw.online)
}

func (b *layoutBuilder) reserve() {
	if listed := b.config.Reserved.CPUs; listed != nil {
		b.reserved = b.onlinePart(b.config.Reserved.Line, "reserved", *listed)
	} else if cpus := kubeletReserved(b.machine, b.config); !cpus.Empty() || b.config.Reserved.Count > 0 {
		b.reserved = cpus
	} else if first := b.hw.online.Minus(b.isolated).First(); first >= 0 {
		b.reserved = b.hw.wholeCores(bitset.Of(first)).Minus(b.isolated)
	}
}

func (b *layoutBuilder) assignListed(p *pool) {
	what := fmt.Sprintf("pool %q", p.Name)
	cpus := b.isolated
	if !p.Isolated {
		cpus = b.onlinePart(p.Line, what, p.CPUs)
	} else if cpus.Empty() {
		p.whyEmpty = "the kernel isolates no CPU"
		b.warn(p.Line, "%s: the kernel isolates no CPU, so the pool is empty; boot with isolcpus=, or list CPUs", what)
	}
	if p.AllThreads {
		cpus = b.addSiblings(p, cpus)
	}
	// The pools of a lenient file may overlap, and its reader has warned of that.
	if twice := cpus.And(b.owned); !twice.Empty() && !b.config.Lenient {
		b.fail(p.Line, "%s: CPU %s is in another pool too; give each CPU to one pool", what, twice)
		cpus = cpus.Minus(twice)
	}
	avoidsReserved := p.Type == config.Exclusive || b.config.Reserved.Strict
	if reserved := cpus.And(b.reserved); !reserved.Empty() && avoidsReserved {
		by := ""
		if !kubeletReserved(b.machine, b.config).Empty() {
			by = " by the kubelet's reservedSystemCPUs"
		}
		b.warn(p.Line, "%s: CPU %s is reserved%s, and is left out; to use it, list other CPUs under reserved.cpus",
			what, reserved, by)
		cpus = cpus.Minus(reserved)
	}
	if isolated := cpus.And(b.isolated); !isolated.Empty() && p.Type != config.Exclusive {
		b.warn(p.Line, "%s: the kernel does not balance load over the isolated CPU %s; give it to an exclusive pool",
			what, isolated)
	}
	p.cpus = cpus
	b.owned = b.owned.Or(cpus)
}

func (b *layoutBuilder) addSiblings(p *pool, listed bitset.Set) (cpus bitset.Set) {
	for cpu := range listed.All() {
		core := b.hw.wholeCores(bitset.Of(cpu))
		if cpus.Has(cpu) {
			b.warn(p.Line, "pool %q lists more than one thread of the core %s; list one, since multiThreaded adds the others",
				p.Name, core)
		}
		cpus = cpus.Or(core)
	}
	return cpus
}

// reservedForShared returns the reserved CPUs that the pool shared may have.
func (b *layoutBuilder) reservedForShared() bitset.Set {
	if b.config.Reserved.Strict {
		return bitset.Set{}
	}
	return b.reserved.Minus(b.owned)
}

func (b *layoutBuilder) fillShared() {
	p := b.shared
	switch {
	case p.OnReserved:
		p.cpus = b.reservedForShared()
	case !p.HasOwnCPUs() && b.config.DevicePools:
		p.cpus = b.leftByDevicePools()
	case !p.HasOwnCPUs():
		p.cpus = b.hw.online.Minus(b.owned).Minus(b.reserved).Or(b.reservedForShared()).Minus(b.isolated)
	}
	b.owned = b.owned.Or(p.cpus)
	if p.cpus.Empty() {
		b.fail(max(p.Line, b.config.Reserved.Line),
			"no CPU is left for pool %q, where containers go by default; shrink a pool, or reserved", p.Name)
	} else if p.Min > p.cpus.Len() {
		b.warn(p.Line, "pool %q: min is %d, but it has only %d CPUs, so nothing can be borrowed",
			p.Name, p.Min, p.cpus.Len())
	}
}

// leftByDevicePools returns the CPUs for ordinary containers, where CPU-Pooler's file has no default pool.
// They are in no pool or, failing that, in its shared one. They keep off the exclusive pools' cores if they can.
func (b *layoutBuilder) leftByDevicePools() bitset.Set {
	var exclusive bitset.Set
	for _, p := range b.pools {
		if p.Type == config.Exclusive {
			exclusive = exclusive.Or(p.cpus)
		}
	}
	others := b.hw.online.Minus(exclusive).Minus(b.isolated)
	apart := others.Minus(b.hw.wholeCores(exclusive))
	for _, cpus := range []bitset.Set{apart.Minus(b.owned), apart, others} {
		if !cpus.Empty() {
			return cpus
		}
	}
	return b.hw.online.Minus(exclusive)
}

func (b *layoutBuilder) finish(p *pool) {
	if p.OnReserved && p != b.shared {
		p.cpus = b.reserved // which it does not take from the pool shared
	}
	p.borrows = p != b.shared && !p.HasOwnCPUs()
	p.grantable = b.source(p).Minus(b.reserved)
	// Any holding may keep idle the CPUs that belong to no pool, or to the shared one.
	spare := b.hw.online.Minus(b.owned).Or(b.shared.cpus).Minus(b.reserved)
	p.holdable = p.grantable.Or(spare)

	siblings := b.hw.wholeCores(p.cpus).Minus(p.cpus)
	if p.Type == config.Exclusive && p.Resource == "" && !siblings.Empty() {
		b.warn(p.Line, "pool %q has only part of some cores: their other threads (CPU %s) will idle, or, "+
			"where another pool or reserved has them, the cores serve only smt: any; give the pool whole cores",
			p.Name, siblings)
	}
}
