package render

import "github.com/corral-nri/corral/internal/status"

func addSpans(p *page, containers []status.Container) {
	var rows []row
	for _, c := range status.PodSpans(containers) {
		rows = append(rows, row{
			plain.on(c.Namespace + "/" + c.Pod),
			plain.on(c.Span.CPUs.String()),
			plain.on(c.Span.Caches.String()),
			plain.on(c.Span.NUMANodes.String()),
			plain.on(usedCPUs(c.Span)),
			plain.on(c.Span.Why),
		})
	}
	p.shortSection(bold.on("Spans"), []string{"POD", "CPUS", "L3", "NODES", "USES", "WHY"}, rows)
}

// usedCPUs is empty for a pod that has not been measured.
func usedCPUs(s *status.Span) string {
	if s.UsedMilliCPU == 0 {
		return ""
	}
	return cpuAmount(s.UsedMilliCPU)
}

// describeSpan accepts nil, which is no span.
func describeSpan(s *status.Span) string {
	if s == nil {
		return ""
	}
	var nodes, caches string
	if !s.NUMANodes.Empty() {
		nodes = "NUMA " + labelled("node", s.NUMANodes)
	}
	if !s.Caches.Empty() {
		caches = "L3 " + labelled("cache", s.Caches)
	}
	return join(": ", join(", ", nodes, caches), s.Why)
}

// poolType has a pool's locality too.
func poolType(pool status.Pool) string {
	if pool.Locality == "" {
		return string(pool.Type)
	}
	return string(pool.Type) + ", locality " + pool.Locality
}
