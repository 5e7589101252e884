package scenarios

import (
	"strings"
	"testing"

	"github.com/corral-nri/corral/internal/request/native"
	"github.com/corral-nri/corral/internal/testkit/assert"
)

func TestUnpaidGrantsStayAndAreNamed(t *testing.T) {
	const wholeNode = `{"numa_binding": "true", "numa_exclusive": "true"}`
	n := newNode(t, plain, generous)
	both := n.run(n.pod("{pool: exclusive, shared: shared}"), whole(2))
	alone := n.run(n.speaking(1, "", level, "dedicated_cores", memoryExtras, wholeNode), whole(1))
	n.reload("")
	n.restart()

	n.runsOn(alone, "4-7,12-15")
	contains(t, "its warnings", strings.Join(n.statusOf(alone).Warnings, "\n"), "new pod", "request 4 CPUs")
	assert.Equal(t, "the CPUs beside the shared pool", n.statusOf(both).ExclusiveCPUs.Len(), 2)
	refusal := n.statusOf(both).RestartRefusal
	if refusal == nil {
		t.Fatal("the status does not say that a restart would be refused")
	}
	contains(t, "the refusal", refusal.Message, "void its CPU limit")
}

func TestResizeThatUnpinsIsExplained(t *testing.T) {
	n := newNode(t, plain)
	c := n.run(n.speaking(1, "", native.PodKey, "exclusive"), whole(1))
	assert.OK(t, c.Update(milli(1200).Resources))
	contains(t, "the explanation", strings.Join(n.statusOf(c).Why, " "), native.PodKey, "passes it over", "1200m")
	placements := n.status().Placements
	assert.Equal(t, "the pool of the last placement", placements[len(placements)-1].Pool, "shared")
}
