package webhook

import (
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/corral-nri/corral/config"
	"github.com/corral-nri/corral/internal/kube/podspec"
	"github.com/corral-nri/corral/internal/kube/units"
	"github.com/corral-nri/corral/internal/request"
)

// A need is a container's units, by resource.
type need map[corev1.ResourceName]int64

// needs returns the units of each container: the most that it takes under any file that accepts it.
func (p *Policy) needs(pod *corev1.Pod, byFile [][]request.Result) []need {
	costs := make([][]cost, len(byFile))
	for file, results := range byFile {
		costs[file] = costsOf(results, len(pod.Spec.InitContainers))
	}
	quotas := p.Quotas(pod.Namespace)
	// A node has units only once corral runs there, which may in turn wait for such a pod.
	onlyIfAsked := infrastructure(pod)
	needs := make([]need, len(byFile[0]))
	for i := range needs {
		accepted := answersFor(byFile, i).accepted()
		spared := !inOnePool(accepted) || onlyIfAsked && !accepted[0].Origin.Asked()
		needs[i] = need{}
		for file := range costs {
			if !spared {
				p.addCounted(needs[i], costs[file][i])
			}
			// A quota spares no pod, since any author can make one look like a DaemonSet's.
			if !avoids(pod, p.Files[file]) {
				p.addForQuotas(needs[i], costs[file][i], quotas)
			}
		}
	}
	return needs
}

// inOnePool is false for a container that nothing accepts, or that rules put in different pools on different nodes.
func inOnePool(accepted []*request.Result) bool {
	for _, result := range accepted {
		if !strings.EqualFold(result.Request.Pool, accepted[0].Request.Pool) {
			return false
		}
	}
	return len(accepted) > 0
}

// addCounted makes a need cover a cost, in the pools that some node counts for every pod.
func (p *Policy) addCounted(n need, c cost) {
	p.raise(n, c, func(pool string) bool { return p.anyPool(pool, units.Counted) })
}

// raise makes a need cover a cost, in the pools that count.
func (p *Policy) raise(n need, c cost, counts func(pool string) bool) {
	cover := func(placement config.Placement, milliCPU int64) {
		if !counts(placement.Pool) {
			return
		}
		name := units.Resource(placement.Pool)
		count := units.Due(placement, milliCPU, p.Threads(name))[placement.Pool]
		if count > n[corev1.ResourceName(name)] {
			n[corev1.ResourceName(name)] = count
		}
	}
	cover(c.exclusive, 0)
	cover(config.Placement{Pool: c.sharedPool}, c.sharedMilliCPU)
}

// charge writes the units into the containers' resources.
func charge(pod *corev1.Pod, needs []need) {
	ofMainContainers := need{}
	for _, own := range needs[len(pod.Spec.InitContainers):] {
		for name, count := range own {
			ofMainContainers[name] += count
		}
	}
	i := 0
	for c, init := range podspec.Containers(pod) {
		for name, count := range needs[i] {
			// These would not add to the pod's request. Where they are devices, they would make a kubelet
			// that restarts fail the pod.
			if init && count <= ofMainContainers[name] {
				continue
			}
			// A larger number stays: it is room to grow in place.
			written := c.Resources.Limits[name]
			amount := *resource.NewQuantity(max(count, written.Value()), resource.DecimalSI)
			podspec.Set(&c.Resources.Requests, name, amount)
			podspec.Set(&c.Resources.Limits, name, amount)
		}
		i++
	}
}
