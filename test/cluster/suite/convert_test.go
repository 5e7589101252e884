//go:build cluster

package suite

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/corral-nri/corral/test/cluster"
	"github.com/corral-nri/corral/test/lab"
	"github.com/corral-nri/corral/test/lab/cgroup"
)

const (
	ownBatchCPU    = "corral.nri.io/batch-cpu"
	ownBatchMemory = "corral.nri.io/batch-memory"
)

// room returns, in thousandths, how much of a resource the node has, and how much of it its pods request.
func (e *env) room(name string) (allocatable, requested int64) {
	e.t.Helper()
	var node struct {
		Status struct{ Allocatable map[string]string }
	}
	var pods struct{ Items []pod }
	e.ok(e.Get(e.ctx, nodePath, &node))
	e.ok(e.Get(e.ctx, "/api/v1/pods?fieldSelector=status.phase!=Succeeded,status.phase!=Failed,spec.nodeName="+
		cluster.Node, &pods))
	for _, p := range pods.Items {
		for _, c := range p.Spec.Containers {
			requested += e.thousandths(c.Resources.Requests[name])
		}
	}
	return e.thousandths(node.Status.Allocatable[name]), requested
}

// thousandths reads a quantity as the API server writes it. A missing one is 0.
func (e *env) thousandths(quantity string) int64 {
	e.t.Helper()
	if quantity == "" {
		return 0
	}
	units := map[string]int64{
		"m": 1, "": 1e3, "k": 1e6, "M": 1e9, "G": 1e12,
		"Ki": 1000 << 10, "Mi": 1000 << 20, "Gi": 1000 << 30,
	}
	digits := strings.TrimRight(quantity, "mkKMGi")
	number, err := strconv.ParseInt(digits, 10, 64)
	e.ok(err)
	return number * units[quantity[len(digits):]]
}

// waitNoRoom waits until the node has just as much of a resource as its pods request.
func (e *env) waitNoRoom(name string) {
	e.t.Helper()
	e.eventually(func() error {
		allocatable, requested := e.room(name)
		return equal("thousandths of "+name, allocatable, requested)
	})
}

func testFirstExample(t *testing.T) {
	r := newReader(newEnv(t))
	r.loadBusybox()
	text, err := os.ReadFile(filepath.Join(r.Repo, "docs", "colocation.md"))
	r.ok(err)
	blocks := blocksOf(string(text))
	r.afterwards(func() { r.waitOffer(false) })
	r.usePools("example.yaml", object{"example.yaml": blocks[0].body})
	r.eventually(func() error {
		allocatable, _ := r.room(ownBatchCPU)
		return equal("there is an offer", allocatable > 0, true)
	})

	// The service leaves the node no ordinary CPU.
	allocatable, requested := r.room("cpu")
	service := r.run(podOf("service", nil, container("app", fmt.Sprintf("%dm", allocatable-requested))))
	// Like the cluster's own LimitRanges, this one is applied again after the webhook has changed a pod.
	defaults := object{"type": "Container", "defaultRequest": object{"cpu": "100m"}, "max": object{"cpu": "4"}}
	limitRange := object{"metadata": object{"name": "defaults"}, "spec": object{"limits": []object{defaults}}}
	r.ok(r.Do(r.ctx, http.MethodPost, r.path("limitranges"), limitRange, nil))
	r.ok(r.Apply(r.ctx, r.namespace, blocks[1].body))
	r.waitRunning("job")
	r.ok(r.Apply(r.ctx, r.namespace, blocks[1].body))
	want := map[string]string{"cpu": "0", "memory": "0", ownBatchCPU: "250", ownBatchMemory: strconv.Itoa(64 * mebibyte)}
	require.Equal(t, want, r.pod("job").Spec.Containers[0].Resources.Requests)
	own := cgroup.Values{cgroup.Weight: cgroup.WeightOf(lab.MilliCPU(250).Shares()), cgroup.MemoryLimit: 128 * mebibyte}
	r.eventually(func() error { return own.CheckOf(r.mainPid("job")) })
	r.eventually(func() error { return cgroup.Values{cgroup.Idle: 1}.CheckIn(r.podCgroup("job")) })
	r.requireNoRestart(service)

	quota := object{"metadata": object{"name": "cpu"}, "spec": object{"hard": object{"requests.cpu": "1m"}}}
	r.ok(r.Do(r.ctx, http.MethodPost, r.path("resourcequotas"), quota, nil))
	second := podOf("second", object{"corral.nri.io/pod": "batch"}, container("app", "100m"))
	r.eventually(func() error {
		err := r.Do(r.ctx, http.MethodPost, r.path("pods")+"?dryRun=All", second, nil)
		return equal(fmt.Sprint(err), exceedsCPUQuota.MatchString(fmt.Sprint(err)), true)
	})
}

var exceedsCPUQuota = regexp.MustCompile(`exceeded quota.*requested: requests\.cpu=100m`)

// testOfferOutlivesNoAgent leaves colocation off, and so comes last.
func testOfferOutlivesNoAgent(t *testing.T) {
	e := newEnv(t)
	e.useKoordinator(object{"colocation-config": koordinatorOffer})
	e.waitOffer(true)
	job := e.run(koordinatorPod("job", 500, 64))

	theirs := object{reclaimedCPU: "7"}
	overwrite := object{"status": object{"capacity": theirs, "allocatable": theirs}}
	e.ok(e.Do(e.ctx, http.MethodPatch, nodePath+"/status", overwrite, nil))
	e.eventually(func() error {
		allocatable, _ := e.room(reclaimedCPU)
		return equal("the agent has restored its offer", allocatable != 7000, true)
	})
	e.ok(e.Do(e.ctx, http.MethodPatch, nodePath+"/status", overwrite, nil))
	e.event("Node", cluster.Node, "OfferContested", reclaimedCPU)

	e.ok(e.Install(e.ctx, ""))
	for _, name := range []string{batchCPU, batchMemory, reclaimedMemory} {
		e.waitNoRoom(name)
	}
	e.event("Pod", e.create(koordinatorPod("late", 100, 16)), "FailedScheduling", "Insufficient "+batchCPU)
	e.requireNoRestart(job)
	allocatable, _ := e.room(reclaimedCPU)
	require.EqualValues(t, 7000, allocatable, "the other writer's amount")
	gone := object{reclaimedCPU: nil}
	remove := object{"status": object{"capacity": gone, "allocatable": gone}}
	e.ok(e.Do(e.ctx, http.MethodPatch, nodePath+"/status", remove, nil))

	janitor := e.As(strings.TrimSpace(e.inCorral("create", "token", "corral-scheduler")))
	noCPU := object{"status": object{"allocatable": object{"cpu": "0"}}}
	err := janitor.Do(e.ctx, http.MethodPatch, nodePath+"/status?dryRun=All", noCPU, nil)
	require.ErrorContains(t, err, "but its batch resources")
}
