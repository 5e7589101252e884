package render

import (
	"fmt"
	"io"
	"strconv"

	"github.com/corral-nri/corral/config"
	"github.com/corral-nri/corral/internal/base/bitset"
	"github.com/corral-nri/corral/internal/host/measure"
	"github.com/corral-nri/corral/internal/status"
)

// Report draws a node's status, or a plan.
func Report(w io.Writer, r *status.Report, style Style) error { return Live(w, r, nil, style) }

// Live draws a node's status, with the use of its CPUs if that is not nil.
func Live(w io.Writer, r *status.Report, use measure.Use, style Style) error {
	p := &page{Style: style}
	p.add(table(p.columns(), nil, header(r)))
	if r.Mode == status.StandingBack {
		addTroubles(p, r) // a map would show another manager's CPUs as free
		return p.writeTo(w)
	}
	if r.Machine != nil {
		addMap(p, r, use)
	}
	if r.Mode == status.DryRun && r.Connected {
		addMoves(p, r.Containers)
	}
	addHolders(p, r.Containers, use)
	addClaims(p, r.Claims)
	addSharers(p, r.Containers)
	addSpans(p, r.Containers)
	addPools(p, r.Pools, use)
	addColocation(p, r.Colocation)
	addTroubles(p, r)
	return p.writeTo(w)
}

func addMap(p *page, r *status.Report, use measure.Use) {
	c := paintReport(r)
	picture := cpuMap{machine: r.Machine, marks: c.marks, note: freeNote(r.Pools)}
	key := c.key(p.columns())
	if use != nil {
		picture.marks = withBars(c.marks, use)
		key = append(key, line{faint.on("▁ to █ is how busy the CPU is")})
	}
	p.add(append(picture.draw(p.columns()), key...))
}

// freeNote tells how many of a node's CPUs an exclusive pool could grant.
func freeNote(pools []status.Pool) func(bitset.Set) span {
	var free bitset.Set
	for _, pool := range pools {
		free = free.Or(pool.Free)
	}
	return func(cpus bitset.Set) span {
		if !free.Intersects(cpus) {
			return yellow.on("none free")
		}
		return green.on(fmt.Sprintf("%d free", free.And(cpus).Len()))
	}
}

func addPools(p *page, pools []status.Pool, use measure.Use) {
	var rows []row
	for i, mark := range poolMarks(pools) {
		rows = append(rows, poolRow(pools[i], mark, use))
	}
	p.section(bold.on("Pools"), []string{"", "POOL", "TYPE", "CPUS", "USE", "CONTAINERS", "ROOM"}, rows)
}

func poolRow(pool status.Pool, mark span, use measure.Use) row {
	cpus := orNone(pool.CPUs.String())
	if borrowsFromShared(pool) {
		mark = span{}
		cpus = plain.on(join(" ", pool.CPUs.String(), "from shared"))
	}
	return row{
		mark,
		plain.on(pool.Name),
		plain.on(poolType(pool)),
		cpus,
		percentUsed(use, pool.CPUs),
		plain.on(strconv.Itoa(pool.Containers)),
		room(pool),
	}
}

func borrowsFromShared(pool status.Pool) bool { return pool.Borrows && pool.Name != config.SharedPool }

func room(pool status.Pool) span {
	free := pool.Free.Len()
	requested := fmt.Sprintf("%s of %d requested", cpuAmount(pool.RequestedMilliCPU), pool.CPUs.Len())
	switch {
	case pool.Disabled:
		return faint.on("disabled")
	case pool.ExcessMilliCPU > 0:
		return yellow.on(requested)
	case pool.Type != config.Exclusive:
		return plain.on(requested)
	case pool.Largest == 0:
		return yellow.on(fmt.Sprintf("%d free; fits none", free))
	case pool.Largest == pool.LargestOneNode:
		return green.on(fmt.Sprintf("%d free; fits %d on one node", free, pool.Largest))
	default:
		return green.on(fmt.Sprintf("%d free; fits %d, or %d on one node", free, pool.Largest, pool.LargestOneNode))
	}
}
