package summary

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/corral-nri/corral/config"
	"github.com/corral-nri/corral/internal/base/bitset"
	"github.com/corral-nri/corral/internal/status"
	"github.com/corral-nri/corral/internal/testkit/assert"
)

func holder(pod string, cpus ...int) status.Container {
	own := bitset.Of(cpus...)
	return status.Container{Pod: pod, Pool: "rt", State: status.Created, Exclusive: true, ExclusiveCPUs: own}
}

func exampleReport() *status.Report {
	db := holder("db", 2)
	db.Idle = bitset.Of(3)
	return &status.Report{
		Mode:      status.Active,
		Connected: true,
		Pools: []status.Pool{
			{Name: "shared", Type: config.Shared, CPUs: bitset.Of(0, 1)},
			{Name: "batch", Type: config.Reclaimed, CPUs: bitset.Of(0, 1)},
			{Name: "exclusive", Type: config.Exclusive, Free: bitset.Of(0, 1)},
			{Name: "rt", Type: config.Exclusive, Free: bitset.Of(4, 5), Largest: 2},
		},
		Containers: []status.Container{db},
	}
}

func encoded(t *testing.T, report *status.Report) string {
	text, err := json.Marshal(Of(report, true))
	assert.OK(t, err)
	return string(text)
}

func TestFreeIsWhatAContainerCouldGet(t *testing.T) {
	n := Of(exampleReport(), true)
	assert.Equal(t, "free", n.Free, "exclusive=0,rt=2")
	assert.Equal(t, "pinned", n.Pinned, 1)
	assert.Equal(t, "held in rt", n.Pools[2].Held, 2)
}

func TestAClaimIsHeldWithoutAContainer(t *testing.T) {
	report := exampleReport()
	report.Claims = []status.Claim{{Name: "cores", Pool: "rt", CPUs: bitset.Of(6), Idle: bitset.Of(7)}}
	n := Of(report, true)
	assert.Equal(t, "claims", n.Claims, report.Claims)
	assert.Equal(t, "held in rt", n.Pools[2].Held, 4)
}

func TestOnlyANodeThatPlacesHasRoom(t *testing.T) {
	disconnected := exampleReport()
	disconnected.Connected = false
	standingBack := exampleReport()
	standingBack.Mode = status.StandingBack
	for want, n := range map[State]Node{
		Down:            Of(exampleReport(), false),
		Disconnected:    Of(disconnected, true),
		"standing-back": Of(standingBack, true),
	} {
		assert.Equal(t, "the summary", n, Node{State: want})
	}
}

func TestTimeAndOrdinaryPodsChangeNothing(t *testing.T) {
	later := exampleReport()
	later.Revision++
	later.Repairs.CPUs++
	later.Refusals = []status.Refusal{{Pod: "stuck", Time: time.Unix(1, 0), Count: 7}}
	later.Containers[0].State = status.Running
	later.Containers[0].Verified = true
	later.Containers = append(later.Containers, status.Container{Pod: "web", Pool: "shared", MilliCPU: 100})
	later.Pools[0].Containers++
	later.Pools[0].RequestedMilliCPU += 100
	later.Pools[1].CPUs = bitset.Of(1)
	assert.Equal(t, "the summary", encoded(t, later), encoded(t, exampleReport()))
}

func TestSpansChangeNothing(t *testing.T) {
	allowed := bitset.Of(0, 1, 6, 7)
	spanning := func(cpus bitset.Set, why string) string {
		report := exampleReport()
		report.Locality.Narrowed = uint64(cpus.Len())
		span := &status.Span{CPUs: cpus, Allowed: allowed, Why: why}
		web := status.Container{Pod: "web", RestartRefusal: &status.RestartRefusal{}, CPUs: cpus, Span: span}
		report.Containers = append(report.Containers, web)
		return encoded(t, report)
	}
	assert.Equal(t, "the summary", spanning(bitset.Of(0, 1), "narrowed"), spanning(allowed, "widened"))
}

func TestNoPodCanMakeItLargeOrHideAGrant(t *testing.T) {
	report := exampleReport()
	for i := range 5000 {
		report.Containers = append(report.Containers, holder("crowd", 4))
		report.Warnings = append(report.Warnings, fmt.Sprint(i, strings.Repeat("x", 2000)))
	}
	report.Containers = append(report.Containers, holder("last", 5))
	text := encoded(t, report)
	assert.Equal(t, "it is under 64 KiB", len(text) < 64<<10, true)
	assert.Equal(t, "it has the last grant", strings.Contains(text, `"last"`), true)
}
