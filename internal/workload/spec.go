package workload

import (
	"cmp"
	"math"

	"github.com/corral-nri/corral/config"
)

// mostWrittenMilliCPU keeps sums and quotas from overflowing. It is far more than any machine has.
const mostWrittenMilliCPU = 1 << 32

// Written is a `resources` field of a spec. A zero amount is one that is left out.
type Written struct {
	Range
	// These tell a request of 0 from none, for which the limit stands in.
	HasCPURequest, HasMemoryRequest bool
}

// ContainerSpec is a container, whose Resources are yet to be worked out from what is written.
type ContainerSpec struct {
	Container
	Written Written
}

// SetSpec gives a pod its containers, its resources and its class, as the API server and the kubelet would.
// podLevel is the pod's own spec.resources.
func (p *Pod) SetSpec(podLevel Written, specs []ContainerSpec) {
	own := make([]Range, len(specs))
	var requestsCPU, requestsMemory bool
	for i := range specs {
		written := specs[i].Written
		own[i] = written.defaulted(written.Limit)
		requestsCPU = requestsCPU || written.HasCPURequest || written.Limit.MilliCPU > 0
		requestsMemory = requestsMemory || written.HasMemoryRequest || written.Limit.Memory > 0
	}
	total := peak(specs, own)

	// A pod-level request that is left out is the containers' sum or, if none of them has one, the pod's limit.
	fallback := podLevel.Limit
	if requestsCPU {
		fallback.MilliCPU = total.Request.MilliCPU
	}
	if requestsMemory {
		fallback.Memory = total.Request.Memory
	}
	pod := podLevel.defaulted(fallback)
	p.QoS = classOf(own)
	if podLevel.Range != (Range{}) {
		p.QoS = classOf([]Range{pod})
	}
	p.RequestedMilliCPU = pod.Request.MilliCPU
	p.Resources = resourcesOf(pod.Request.MilliCPU, pod.Limit.or(total.Limit))

	p.Containers = make([]Container, len(specs))
	for i := range specs {
		limit := own[i].Limit.or(pod.Limit)
		request := own[i].Request.MilliCPU
		if !specs[i].Written.HasCPURequest {
			request = limit.MilliCPU
		}
		p.Containers[i] = specs[i].Container
		p.Containers[i].Resources = resourcesOf(request, limit)
		p.Containers[i].RequestedMilliCPU = own[i].Request.MilliCPU
	}
	p.Hugepages = PeakHugepages(p.Containers)
}

// PeakHugepages returns the most bytes, of each page size, that a pod's containers have at one time.
func PeakHugepages(containers []Container) map[int64]int64 {
	var lasting, most map[int64]int64
	for i := range containers {
		c := &containers[i]
		for size, bytes := range c.Hugepages {
			if most == nil {
				lasting = map[int64]int64{}
				most = map[int64]int64{}
			}
			now := lasting[size] + min(bytes, math.MaxInt64-lasting[size])
			most[size] = max(most[size], now)
			if c.Role != Init {
				lasting[size] = now
			}
		}
	}
	return most
}

// PeakMilliCPU returns the most CPU that a pod's containers request at one time.
func PeakMilliCPU(specs []ContainerSpec) int64 {
	own := make([]Range, len(specs))
	for i := range specs {
		own[i] = specs[i].Written.defaulted(specs[i].Written.Limit)
	}
	return peak(specs, own).Request.MilliCPU
}

// defaulted returns the range, with a fallback for each request that is left out.
func (w Written) defaulted(fallback Amounts) Range {
	r := w.Range
	if !w.HasCPURequest {
		r.Request.MilliCPU = fallback.MilliCPU
	}
	if !w.HasMemoryRequest {
		r.Request.Memory = fallback.Memory
	}
	r.Request.MilliCPU = min(r.Request.MilliCPU, mostWrittenMilliCPU)
	r.Limit.MilliCPU = min(r.Limit.MilliCPU, mostWrittenMilliCPU)
	return r
}

// or fills in the amounts that are left out.
func (a Amounts) or(other Amounts) Amounts {
	return Amounts{MilliCPU: cmp.Or(a.MilliCPU, other.MilliCPU), Memory: cmp.Or(a.Memory, other.Memory)}
}

// peak returns the most that a pod's containers have at one time.
func peak(specs []ContainerSpec, own []Range) Range {
	var lasting, most Range
	for i, r := range own {
		now := Range{Request: lasting.Request.Plus(r.Request), Limit: lasting.Limit.Plus(r.Limit)}
		most = Range{Request: most.Request.Max(now.Request), Limit: most.Limit.Max(now.Limit)}
		if specs[i].Role != Init {
			lasting = now
		}
	}
	return most
}

func resourcesOf(requestMilliCPU int64, limit Amounts) Resources {
	r := Resources{MilliCPU: MilliCPU(SharesOf(requestMilliCPU)), MemoryLimit: limit.Memory}
	if limit.MilliCPU > 0 {
		r.Quota = r.QuotaOf(limit.MilliCPU)
	}
	return r
}

func classOf(ranges []Range) config.QoS {
	asks := false
	guaranteed := true
	for _, r := range ranges {
		asks = asks || r != Range{}
		guaranteed = guaranteed && r.Request == r.Limit && r.Limit.MilliCPU > 0 && r.Limit.Memory > 0
	}
	switch {
	case !asks:
		return config.BestEffort
	case guaranteed:
		return config.Guaranteed
	}
	return config.Burstable
}
