package report

import (
	"github.com/corral-nri/corral/config"
	"github.com/corral-nri/corral/internal/base/bitset"
	"github.com/corral-nri/corral/internal/placed"
	"github.com/corral-nri/corral/internal/policy/locality"
	"github.com/corral-nri/corral/internal/status"
	"github.com/corral-nri/corral/topology"
)

// AddSpans tells a view's report where locality keeps its pods, and why.
func AddSpans(r *status.Report, view *placed.Node, spans *locality.Snapshot) {
	counts := spans.Counts
	r.Locality = status.Locality{
		Widened:          uint64(counts.Widened),
		Narrowed:         uint64(counts.Narrowed),
		MovedInNode:      uint64(counts.MovedInNode),
		MovedAcrossNodes: uint64(counts.MovedAcrossNodes),
		WaitingSeconds:   counts.Waited.Seconds(),
	}
	if !spans.Active() {
		return
	}
	machine := partsOf(view.Layout.Machine())
	byID := map[string]*status.Span{}
	for cohort := range spans.Cohorts(view) {
		described := machine.describeSpan(spans.Spans[cohort.UID], &cohort.Pod)
		for _, c := range cohort.Containers {
			byID[c.ID] = described
		}
	}
	for i := range r.Containers {
		c := &r.Containers[i]
		c.Span = byID[c.ID]
	}
}

// parts has the CPUs of a machine's L3 caches and NUMA nodes, by their numbers.
type parts struct{ caches, nodes map[int]bitset.Set }

func partsOf(m *topology.Machine) parts {
	p := parts{caches: map[int]bitset.Set{}, nodes: map[int]bitset.Set{}}
	for index, cpus := range m.L3 {
		p.caches[index] = bitset.From(cpus)
	}
	for i := range m.Nodes {
		p.nodes[m.Nodes[i].ID] = bitset.From(m.Nodes[i].CPUs)
	}
	return p
}

func (p parts) describeSpan(span locality.Span, pod *locality.Pod) *status.Span {
	cpus := span.CPUs(pod)
	return &status.Span{
		CPUs:         cpus,
		Caches:       touchedBy(cpus, p.caches),
		NUMANodes:    touchedBy(cpus, p.nodes),
		Allowed:      pod.Allowed,
		UsedMilliCPU: span.Use,
		Waiting:      span.Waiting,
		Why:          reasonOfSpan(span, pod),
	}
}

func touchedBy(cpus bitset.Set, parts map[int]bitset.Set) bitset.Set {
	var numbers []int
	for number, members := range parts {
		if members.Intersects(cpus) {
			numbers = append(numbers, number)
		}
	}
	return bitset.Of(numbers...)
}

func reasonOfSpan(span locality.Span, pod *locality.Pod) string {
	switch span.Reason {
	case locality.Started:
		return reasonOfFirstSpan(span.CPUs(pod), pod)
	case locality.Adopted:
		return "kept as corral found it"
	case locality.Widened:
		return "widened to give it more CPU time"
	case locality.Narrowed:
		return "narrowed to what it uses"
	case locality.Moved:
		return "moved away from busy neighbours"
	case locality.Unmeasured:
		return "wide, as it cannot be measured"
	default:
		return "wide until it has been measured"
	}
}

func reasonOfFirstSpan(cpus bitset.Set, pod *locality.Pod) string {
	switch {
	case pod.Limit == 0:
		return "has all that it may use, as it has no CPU limit"
	case 1000*int64(cpus.Len()) < pod.Limit:
		return "has all that it may use, which is below its CPU limit"
	default:
		return "holds its CPU limit"
	}
}

func localityOf(pool *config.Pool) string {
	if pool.Locality == config.LocalityNone {
		return ""
	}
	return pool.Locality.String()
}
