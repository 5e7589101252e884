package all

import (
	"testing"

	"github.com/corral-nri/corral/internal/testkit/assert"
	"github.com/corral-nri/corral/internal/workload"
)

func TestRefusalNamesTheResourceThatWasWritten(t *testing.T) {
	n := newNode(t, "pools: {rt: {type: exclusive, count: 4}, upf: {type: exclusive, count: 4, namespaces: [telco]}}")
	for resource, want := range map[string]string{
		"corral.nri.io/rt":  `the pool "rt" needs a whole number`,
		"corral.nri.io/upf": `pool "upf" is not open to namespace "shop"`,
		"corral.nri.io/upg": "",
	} {
		pod := &workload.Pod{
			Namespace:  "shop",
			Containers: []workload.Container{{Name: "app", Extended: map[string]int64{resource: 1}}},
		}
		pod.Annotations = Sources.Stamps(n.cfg, pod)
		assert.Mentions(t, n.resolve(pod).Err, "resource "+resource+": "+want)
	}
}
