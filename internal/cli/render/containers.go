package render

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"

	"github.com/corral-nri/corral/internal/host/measure"
	"github.com/corral-nri/corral/internal/status"
)

// holders returns the exclusive containers in the order of their letters.
func holders(containers []status.Container) []status.Container {
	list := slices.DeleteFunc(slices.Clone(containers), func(c status.Container) bool { return !c.Exclusive })
	slices.SortStableFunc(list, func(a, b status.Container) int {
		return a.ExclusiveCPUs.First() - b.ExclusiveCPUs.First()
	})
	return list
}

// grants gathers the exclusive containers that have the same CPUs, and so the same letter.
func grants(containers []status.Container) [][]status.Container {
	return groupBy(holders(containers), func(c status.Container) string { return c.ExclusiveCPUs.String() })
}

func sharers(containers []status.Container) []status.Container {
	return slices.DeleteFunc(slices.Clone(containers), func(c status.Container) bool { return c.Exclusive })
}

func addHolders(p *page, containers []status.Container, use measure.Use) {
	var rows []row
	for n, members := range grants(containers) {
		mark, _ := holderMarks(n)
		for _, c := range members {
			rows = append(rows, holderRow(c, mark, use))
		}
	}
	headings := []string{"", "CONTAINER", "POOL", "CPUS", "USE", "IDLE", "NODES", "MEMORY", "STATE"}
	p.section(bold.on("Exclusive containers"), headings, rows)
}

func holderRow(c status.Container, mark span, use measure.Use) row {
	cpus := c.ExclusiveCPUs.String()
	if !c.CPUs.Within(c.ExclusiveCPUs) {
		cpus += " + shared"
	}
	if !c.PodCPUs.Within(c.ExclusiveCPUs) {
		cpus += " of " + c.PodCPUs.String()
	}
	var memory, notRunning string
	if !c.Mems.Empty() {
		memory = labelled("node", c.Mems)
	}
	if c.State == status.Created || c.State == status.Held {
		notRunning = string(c.State)
	}
	return row{
		mark,
		plain.on(c.FullName().String()),
		plain.on(c.Pool),
		plain.on(cpus),
		percentUsed(use, c.ExclusiveCPUs),
		plain.on(c.Idle.String()),
		plain.on(c.NUMANodes.String()),
		plain.on(memory),
		yellow.on(notRunning),
	}
}

// addSharers lists a few shared containers by name, and sums up many by namespace.
func addSharers(p *page, containers []status.Container) {
	title := bold.on("Shared containers")
	list := sharers(containers)
	if len(list) > listLimit {
		p.shortSection(title, []string{"NAMESPACE", "POOL", "CONTAINERS", "CPU REQUEST"}, namespaceRows(list))
		return
	}
	var rows []row
	for _, c := range list {
		var request string
		if c.MilliCPU > 0 {
			request = cpuAmount(c.MilliCPU)
		}
		rows = append(rows, row{
			plain.on(c.FullName().String()),
			plain.on(c.Pool),
			orNone(request),
			plain.on(c.NUMANodes.String()),
		})
	}
	p.section(title, []string{"CONTAINER", "POOL", "CPU REQUEST", "NODES"}, rows)
}

func namespaceRows(containers []status.Container) []row {
	type group struct{ namespace, pool string }
	sizes := map[group]int{}
	requests := map[group]int64{}
	for _, c := range containers {
		g := group{namespace: c.Namespace, pool: c.Pool}
		sizes[g]++
		requests[g] += c.MilliCPU
	}
	largestFirst := func(a, b group) int {
		return cmp.Or(sizes[b]-sizes[a], cmp.Compare(a.namespace, b.namespace), cmp.Compare(a.pool, b.pool))
	}
	var rows []row
	for _, g := range slices.SortedFunc(maps.Keys(sizes), largestFirst) {
		rows = append(rows, row{
			plain.on(g.namespace),
			plain.on(g.pool),
			plain.on(strconv.Itoa(sizes[g])),
			plain.on(cpuAmount(requests[g])),
		})
	}
	return rows
}

// addMoves tells what a dry run would change, the exclusive containers first.
func addMoves(p *page, containers []status.Container) {
	var moving []status.Container
	for _, c := range slices.Concat(holders(containers), sharers(containers)) {
		if !c.Current.Empty() && !c.Current.Equal(c.CPUs) {
			moving = append(moving, c)
		}
	}
	if moving == nil {
		p.addText(green.on("No container would move"))
		return
	}
	var rows []row
	for _, group := range groupBy(moving, func(c status.Container) string { return fmt.Sprint(c.Current, ">", c.CPUs) }) {
		c := group[0]
		who := firstOf(c.FullName(), len(group))
		rows = append(rows, row{plain.on(who), plain.on(c.Current.String()), plain.on(c.CPUs.String())})
	}
	p.section(yellow.on("Would move"), []string{"CONTAINER", "FROM", "TO"}, rows)
}
