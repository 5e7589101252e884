//go:build cluster

package suite

import (
	"errors"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/corral-nri/corral/test/lab"
	"github.com/corral-nri/corral/test/lab/cgroup"
)

const (
	mebibyte = 1 << 20

	qosClass        = "koordinator.sh/qosClass"
	batchCPU        = "kubernetes.io/batch-cpu"
	batchMemory     = "kubernetes.io/batch-memory"
	qosLevel        = "katalyst.kubewharf.io/qos_level"
	reclaimedCPU    = "resource.katalyst.kubewharf.io/reclaimed_millicpu"
	reclaimedMemory = "resource.katalyst.kubewharf.io/reclaimed_memory"

	// generousOffer is more than the machine has, so that there is an offer however busy it is.
	generousOffer = "offer: {cpuPercent: 1000, memoryPercent: 300, window: 1s, interval: 1s}"
)

// TestColocation shares one upgrade, and Koordinator's priority classes, between its parts.
func TestColocation(t *testing.T) {
	e := newEnv(t)
	e.upgrade(object{"colocation": object{"enabled": true}})
	const classes = "/apis/scheduling.k8s.io/v1/priorityclasses"
	for name, value := range map[string]int{"koord-batch": 5000, "koord-prod": 9000} {
		class := object{"metadata": object{"name": name}, "value": value, "preemptionPolicy": "Never"}
		e.ok(e.Do(e.ctx, http.MethodPost, classes, class, nil))
		e.afterwards(func() { e.ok(e.Do(e.ctx, http.MethodDelete, classes+"/"+name, nil, nil)) })
	}
	t.Run("FirstExample", testFirstExample)
	t.Run("Offer", testOffer)
	t.Run("BadKey", testBadKey)
	t.Run("SuppressByCpuset", testSuppressByCpuset)
	t.Run("SuppressByQuota", testSuppressByQuota)
	t.Run("Evict", testEvict)
	t.Run("EvictionIsConfined", testEvictionIsConfined)
	t.Run("KubeletRestart", testKubeletRestart)
	t.Run("ResizeAnnotation", testResizeAnnotation)
	t.Run("LSR", testLSR)
	t.Run("Conflict", testConflict)
	t.Run("OfferOutlivesNoAgent", testOfferOutlivesNoAgent)
}

// colocation is a pool file with these blocks, and a short period.
func colocation(blocks string) object {
	return object{"colocation.yaml": "colocation: {period: 200ms, " + blocks + "}"}
}

func (e *env) useColocation(blocks string) {
	e.t.Helper()
	e.afterwards(func() { e.waitOffer(false) })
	e.usePools("colocation.yaml", colocation(blocks))
}

// waitOffer waits until the node has room in both dialects' resources, or in none of them.
func (e *env) waitOffer(want bool) {
	e.t.Helper()
	e.eventually(func() (err error) {
		for _, resource := range []string{batchCPU, batchMemory, reclaimedCPU, reclaimedMemory} {
			allocatable, requested := e.room(resource)
			what := fmt.Sprintf("room in %s (%d thousandths, for %d)", resource, allocatable, requested)
			err = errors.Join(err, equal(what, allocatable > requested, want))
		}
		return err
	})
}

// koordinatorPod is a BE pod with those limits, which are its requests too.
func koordinatorPod(name string, milliCPU, mebibytes int, args ...string) object {
	limits := object{batchCPU: milliCPU, batchMemory: mebibytes * mebibyte}
	pod := podOf(name, nil, object{"name": "app", "image": lab.Image, "args": args, "resources": object{"limits": limits}})
	pod.at("metadata", "labels")[qosClass] = "BE"
	pod.at("spec")["priorityClassName"] = "koord-batch"
	return pod
}

// katalystPod is the same in the other dialect, with no priority.
func katalystPod(name string, milliCPU, mebibytes int) object {
	limits := object{reclaimedCPU: milliCPU, reclaimedMemory: mebibytes * mebibyte}
	return podOf(name, object{qosLevel: "reclaimed_cores"}, pooled(limits))
}

// mainPid is the process of a running pod's first container.
func (e *env) mainPid(name string) int {
	e.t.Helper()
	_, id, _ := strings.Cut(e.pod(name).Status.ContainerStatuses[0].ContainerID, "://")
	return e.pidOf(id)
}

// waitBatchLimits waits for the cgroups of a reclaimed pod of one container. The CPU amounts are in milli-CPUs.
func (e *env) waitBatchLimits(name string, request, limit lab.MilliCPU, mebibytes int64) {
	e.t.Helper()
	own := cgroup.Values{
		cgroup.Weight:      cgroup.WeightOf(request.Shares()),
		cgroup.Quota:       limit.Quota(),
		cgroup.MemoryLimit: mebibytes * mebibyte,
	}
	pods := cgroup.Values{cgroup.Idle: 1, cgroup.Quota: limit.Quota(), cgroup.MemoryLimit: mebibytes * mebibyte}
	pid := e.mainPid(name)
	group := e.podCgroup(name)
	e.eventually(func() error { return errors.Join(own.CheckOf(pid), pods.CheckIn(group)) })
}
