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
			plain.on(c.Span.Why),
		})
	}
	p.shortSection(bold.on("Spans"), []string{"POD", "CPUS", "L3", "NODES", "WHY"}, rows)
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
	return join(", ", "CPU "+s.CPUs.String(), nodes, caches) + ": " + s.Why
}

// poolType has a pool's locality too.
func poolType(pool status.Pool) string {
	if pool.Locality == "" {
		return string(pool.Type)
	}
	return string(pool.Type) + ", locality " + pool.Locality
}
