package report

import (
	"encoding/json"
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/corral-nri/corral/internal/base/bitset"
	"github.com/corral-nri/corral/internal/node"
	"github.com/corral-nri/corral/internal/request/all"
	"github.com/corral-nri/corral/internal/status"
	"github.com/corral-nri/corral/internal/target"
	"github.com/corral-nri/corral/internal/testkit/assert"
	"github.com/corral-nri/corral/internal/testkit/layouts"
	"github.com/corral-nri/corral/internal/workload"
)

// A rig is a node on the example machine, where NUMA node 0 has CPUs 0-7 and 16-23. Each pod
// has one container, and both go by one name.
type rig struct {
	*node.Node
	t *testing.T
}

func newRig(t *testing.T, poolFile string) rig {
	t.Helper()
	return rig{Node: node.New(layouts.Example(t, poolFile), node.Options{Resolver: all.Sources}), t: t}
}

// podOf has no annotation if the placement is "".
func podOf(name, placement string) *workload.LivePod {
	pod := &workload.LivePod{ID: name}
	pod.Pod = workload.Pod{UID: name, Namespace: "default", Name: name, Annotations: map[string]string{}}
	if placement != "" {
		pod.Annotations["corral.nri.io/container."+name] = placement
	}
	return pod
}

func containerOf(pod *workload.LivePod, cpus int64) workload.LiveContainer {
	c := workload.LiveContainer{ID: pod.Name}
	c.Name = pod.Name
	c.MilliCPU = 1000 * cpus
	return c
}

func (r rig) run(pod *workload.LivePod, cpus int64) {
	r.t.Helper()
	_, err := r.Create(pod, containerOf(pod, cpus), time.Time{})
	assert.OK(r.t, err)
	assert.OK(r.t, r.Start(pod.Name, time.Time{}))
}

func (r rig) report() *status.Report { return Of(r.View(), target.Overlay{}) }

func (r rig) reload(poolFile string) {
	r.t.Helper()
	r.SetLayout(layouts.Example(r.t, poolFile))
	r.Settle()
}

func joined(sentences []string) error { return errors.New(strings.Join(sentences, " ")) }

func TestEmptyNodeHasItsListsInJSON(t *testing.T) {
	text, err := json.Marshal(newRig(t, "").report())
	assert.OK(t, err)
	assert.Mentions(t, errors.New(string(text)), `"containers":[]`, `"refusals":[]`, `"reserved":"0,16"`)
}

func TestGrantsPoolsAndDecisions(t *testing.T) {
	r := newRig(t, "")
	r.run(podOf("web", ""), 2)
	r.run(podOf("db", "exclusive"), 3)
	huge := podOf("huge", "exclusive")
	_, err := r.Create(huge, containerOf(huge, 64), time.Time{})
	assert.Mentions(t, err, "refused")

	got := r.report()
	db := got.Containers[0]
	assert.Equal(t, "first by name", db.FullName().String(), "default/db/db")
	assert.Equal(t, "state", db.State, status.Running)
	assert.Equal(t, "exclusive CPUs", db.ExclusiveCPUs.Len(), 3)
	assert.Equal(t, "idle siblings", db.Idle.Len(), 1)
	assert.Mentions(t, joined(db.Why), "corral.nri.io/container.db", "stays idle")

	pools := map[string]status.Pool{}
	for _, p := range got.Pools {
		pools[p.Name] = p
	}
	assert.Equal(t, "pools, without the unused reclaimed one", len(pools), 2)
	assert.Equal(t, "borrowed", pools["exclusive"].CPUs.String(), db.CPUs.Or(db.Idle).String())
	assert.Equal(t, "shared CPUs", pools["shared"].CPUs.Len(), 28)
	assert.Equal(t, "shared requests", pools["shared"].RequestedMilliCPU, 2000)
	assert.Equal(t, "shared containers", pools["shared"].Containers, 1)

	assert.Equal(t, "placed", got.Placements[0].CPUs.String(), db.CPUs.String())
	assert.Equal(t, "refused", got.Refusals[0].FullName().String(), "default/huge/huge")
	assert.Equal(t, "reason", got.Refusals[0].Reason, "no-room")
}

func TestKeptCPUsShowAsAHeldContainer(t *testing.T) {
	r := newRig(t, "pools: {exclusive: {type: exclusive, hold: pod}}")
	r.run(podOf("db", "exclusive"), 2)
	r.Stop("db")
	held := r.report().Containers[0]
	assert.Equal(t, "name", held.Name, "db")
	assert.Equal(t, "state", held.State, status.Held)
	assert.Equal(t, "CPUs", held.ExclusiveCPUs.Len(), 2)
}

func TestWaitingIsExplainedInFull(t *testing.T) {
	r := newRig(t, "")
	r.run(podOf("a", ""), 20)
	r.run(podOf("b", ""), 20)
	r.run(podOf("c", ""), 40)
	r.reload("rules: [{match: {namespaces: [default]}, use: exclusive}]")
	got := r.report().Containers
	assert.Mentions(t, errors.New(got[0].Waiting), "asked for 20", "the shared pool must keep", "would fit")
	assert.Equal(t, "one that is alike", got[1].Waiting, got[0].Waiting)
	assert.Mentions(t, errors.New(got[2].Waiting), "asked for 40", "too few CPUs are free")
	assert.Mentions(t, joined(got[2].Why), "could not be refused")
}

func TestWarnings(t *testing.T) {
	r := newRig(t, "pools: {rt: {type: exclusive, cpus: '4-7,20-23'}}")
	r.run(podOf("db", "rt"), 2)
	r.reload("reserved: {cpus: '4-7,20-23'}\npools: {rt: {type: exclusive}}")
	assert.Mentions(t, joined(r.report().Containers[0].Warnings), "is reserved", "a restart would move it")

	r.reload("")
	r.Allow("db", bitset.Of(0))
	assert.Mentions(t, joined(r.report().Containers[0].Warnings), "allows only CPU 0", `no longer an exclusive pool "rt"`)
}

func TestOverlayNarrowsAPool(t *testing.T) {
	r := newRig(t, "")
	r.run(podOf("job", "reclaimed"), 1)
	got := Of(r.View(), target.Overlay{Pools: map[string]bitset.Set{"reclaimed": bitset.Of(5, 21)}})
	at := slices.IndexFunc(got.Pools, func(p status.Pool) bool { return p.Name == "reclaimed" })
	assert.Equal(t, "pool", got.Pools[at].CPUs.String(), "5,21")
}

func TestCPUsAreThoseOfTheTargets(t *testing.T) {
	r := newRig(t, "")
	narrow := podOf("narrow", "")
	narrow.Allowed = bitset.Of(0, 8, 9)
	bound := podOf("bound", "")
	bound.Annotations["katalyst.kubewharf.io/qos_level"] = "shared_cores"
	bound.Annotations["katalyst.kubewharf.io/memory_enhancement"] = `{"numa_binding": "true"}`
	r.run(narrow, 1)
	r.run(bound, 1)
	r.run(podOf("web", ""), 1)
	r.run(podOf("job", "reclaimed"), 1)
	r.run(podOf("db", "exclusive"), 3)
	r.run(podOf("both", "{pool: exclusive, cpus: 2, shared: shared}"), 3)

	for name, overlay := range map[string]target.Overlay{
		"plain":    {},
		"narrowed": {Pools: map[string]bitset.Set{"reclaimed": bitset.Of(15, 31)}},
		"released": {Released: true},
	} {
		view := r.View()
		var want target.Changes
		for _, p := range view.Pods {
			want.Set = node.AppendTargets(want.Set, p, view.Machine, &overlay)
		}
		got := Of(view, overlay).Containers
		assert.Equal(t, name+": containers", len(got), 6)
		for _, c := range got {
			assert.Equal(t, name+": CPUs of "+c.Name, c.CPUs.String(), want.Container(c.ID).CPUs.String())
			assert.Equal(t, name+": own CPUs of "+c.Name, c.ExclusiveCPUs.String(), want.Container(c.ID).Own.String())
		}
	}
}

func TestResizeThatUnpinsIsExplained(t *testing.T) {
	r := newRig(t, "")
	pod := podOf("db", "")
	pod.Annotations["corral.nri.io/pod"] = "exclusive"
	r.run(pod, 1)
	assert.OK(t, r.Resize("db", workload.Resources{MilliCPU: 1200}, workload.HostFacts{}, time.Time{}))
	got := r.report()
	assert.Equal(t, "exclusive", got.Containers[0].Exclusive, false)
	assert.Mentions(t, joined(got.Containers[0].Why), "corral.nri.io/pod", "whole")
	assert.Mentions(t, errors.New(got.Placements[1].PassedOver), "corral.nri.io/pod", "whole")
}

func TestDisabledPoolHasNoRoom(t *testing.T) {
	pools := newRig(t, "pools: {exclusive: {type: exclusive, disabled: true}}").report().Pools
	pool := pools[slices.IndexFunc(pools, func(p status.Pool) bool { return p.Name == "exclusive" })]
	assert.Equal(t, "disabled", pool.Disabled, true)
	assert.Equal(t, "free CPUs", pool.Free.Len(), 0)
	assert.Equal(t, "largest request", pool.Largest, 0)
}
