package render

import (
	"cmp"
	"strings"

	"github.com/corral-nri/corral/internal/status"
)

func addClaims(p *page, claims []status.Claim) {
	var rows []row
	for _, c := range claims {
		rows = append(rows, row{
			plain.on(c.FullName()),
			plain.on(c.Pool),
			plain.on(c.CPUs.String()),
			plain.on(c.Idle.String()),
			plain.on(c.NUMANodes.String()),
			orNone(usersOf(c)),
		})
	}
	p.section(bold.on("Claims"), []string{"CLAIM", "POOL", "CPUS", "IDLE", "NODES", "USED BY"}, rows)
}

func claimFields(c status.Claim) []row {
	rows := addField(nil, "Pool", c.Pool)
	rows = addField(rows, "Exclusive", cpuList(c.CPUs))
	rows = addField(rows, "Kept idle", cpuList(c.Idle))
	rows = addField(rows, "Spans", nodesAndCaches(c.NUMANodes, c.L3Caches))
	return addField(rows, "Used by", cmp.Or(usersOf(c), "no container now; its CPUs are kept until its pod ends"))
}

// usersOf lists a claim's containers, without the namespace that they share with it.
func usersOf(c status.Claim) string {
	var names []string
	for _, name := range c.Containers {
		names = append(names, name.Pod+"/"+name.Name)
	}
	return strings.Join(names, ", ")
}
