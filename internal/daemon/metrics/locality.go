package metrics

import "github.com/corral-nri/corral/internal/status"

// locality has its series also where no pool has any, so that increase() sees the first change.
func (s sink) locality(r *status.Report) {
	pods := noAlignments()
	caches := 0
	for _, c := range status.PodSpans(r.Containers) {
		pods[alignmentOf(c.Span.NUMANodes, c.Span.Caches.Len())]++
		caches += c.Span.Caches.Len()
	}
	for alignment, n := range pods {
		s.gauge("locality_pods", "Pods that have a span, by the smallest part of the machine that holds it.", n,
			"alignment", alignment)
	}
	s.gauge("locality_spanned_caches", "The L3 caches that each pod spans, summed over the pods.", caches)
	changes := map[string]uint64{
		"widen":             r.Locality.Widened,
		"narrow":            r.Locality.Narrowed,
		"move_in_node":      r.Locality.MovedInNode,
		"move_across_nodes": r.Locality.MovedAcrossNodes,
	}
	for kind, n := range changes {
		s.counter("locality_changes_total", "Changes of pods' spans.", n, "kind", kind)
	}
	s.Counter(prefix+"locality_waiting_seconds_total",
		"Time in which some thread of a pod with a span waited for a CPU, summed over the pods.", r.Locality.WaitingSeconds)
}
