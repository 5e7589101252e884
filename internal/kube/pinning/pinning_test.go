package pinning

import (
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/corral-nri/corral/internal/base/bitset"
	"github.com/corral-nri/corral/internal/testkit/assert"
)

func TestAConditionIsReadAsItWasWritten(t *testing.T) {
	app := Pin{Container: "app", Pool: "rt", CPUs: bitset.Of(2, 3, 58), NUMANodes: bitset.Of(0, 2)}
	const appText = "app: CPUs 2-3,58, NUMA nodes 0,2, pool rt"
	for _, c := range []struct {
		pins    []Pin
		status  corev1.ConditionStatus
		message string
	}{
		{[]Pin{app}, corev1.ConditionTrue, appText},
		{[]Pin{app, {Container: "log"}}, corev1.ConditionFalse, appText + "; log: not pinned"},
		{[]Pin{app, {Container: "log", Stopped: true}}, corev1.ConditionTrue, appText + "; log: stopped"},
		{[]Pin{{Container: "log", Stopped: true}}, corev1.ConditionFalse, "log: stopped"},
		{nil, corev1.ConditionFalse, "no container has CPUs to itself"},
	} {
		condition := Describe(c.pins)
		assert.Equal(t, "the message", condition.Message, c.message)
		assert.Equal(t, "the status of "+c.message, condition.Status, c.status)
		assert.Equal(t, "the pins", Pins(condition), c.pins)
		assert.Equal(t, "the pins while corral is away", Pins(Doubt(condition)), c.pins)
	}
}
