package koordinator

import (
	"errors"
	"strings"
	"testing"

	"github.com/corral-nri/corral/internal/testkit/assert"
	"github.com/corral-nri/corral/internal/workload"
)

func clusterWide(fields string) string { return `{"clusterStrategy": {` + fields + `}}` }

func TestBadWordRejectsItsKey(t *testing.T) {
	for _, c := range []struct{ key, value, field, meant string }{
		{colocationKey, `{"cpuCalculatePolicy": "Usage"}`, "cpuCalculatePolicy", "usage"},
		{colocationKey, `{"memoryCalculatePolicy": "Request"}`, "memoryCalculatePolicy", "request"},
		{thresholdKey, clusterWide(`"cpuSuppressPolicy": "cfsquota"`), "cpuSuppressPolicy", "cfsQuota"},
		{thresholdKey, `{"nodeStrategies": [{"cpuEvictPolicy": "evictByLimit"}]}`, "cpuEvictPolicy", "evictByRealLimit"},
		{qosKey, clusterWide(`"policies": {"cpuPolicy": "coresched"}`), "cpuPolicy", "coreSched"},
		{burstConfigKey, clusterWide(`"policy": "Auto"`), "policy", "auto"},
	} {
		_, rejections := Config{}.Update(text{c.key: c.value})
		if len(rejections) != 1 {
			t.Fatalf("%s: got the rejections %v, want one", c.value, rejections)
		}
		assert.Mentions(t, rejections[0].Err, c.field, `did you mean "`+c.meant)
	}
}

func hasOneNote(t *testing.T, n Node, words string) {
	t.Helper()
	assert.Mentions(t, errors.New(strings.Join(n.Unsupported, "\n")), words)
	assert.Equal(t, "the count of notes with "+words, len(n.Unsupported), 1)
}

func TestSettingThatDoesNothingIsNoted(t *testing.T) {
	const batchQoS = `"beClass": {"cpuQOS": {"enable": true, "groupIdentity": 0}}`
	for want, data := range map[string]text{
		"eviction for memory is off": {thresholdKey: clusterWide(`"enable": true, "memoryEvictLowerPercent": 70`)},
		"beClass: groupIdentity":     {qosKey: clusterWide(batchQoS)},
		"beClass: schedIdle":         {qosKey: clusterWide(batchQoS + `, "policies": {"cpuPolicy": "coreSched"}`)},
		"nodeSelector: matchLabel ":  {colocationKey: `{"nodeConfigs": [{"nodeSelector": {"matchLabel": {"a": "b"}}}]}`},
		"entry 1: its nodes get":     {colocationKey: `{"nodeConfigs": [{"nodeSelector": {}, "cpuCalculatePolicy": "a"}]}`},
	} {
		hasOneNote(t, good(t, data).For(nil, nil), want)
	}
}

func TestBadSettingOfANodeIsNotedAndChangesNothing(t *testing.T) {
	c := good(t, text{colocationKey: `{"enable": true}`})
	check := func(n Node, want string) {
		t.Helper()
		hasOneNote(t, n, want)
		n.Unsupported = nil
		assert.Equal(t, want, n, c.For(nil, nil))
	}
	for want, labels := range map[string]text{
		`did you mean "FullPCPUsOnly"?`:  {bindPolicyLabel: "FullPCPUs"},
		`did you mean "SingleNUMANode"?`: {numaPolicyLabel: "single-numa-node"},
		`"-1" is no ratio`:               {cpuRatioLabel: "-1"},
		`"half" is no ratio`:             {memoryRatioLabel: "half"},
		`strategy" has no effect`:        {nodePrefix + "numa-allocate-strategy": "MostAllocated"},
	} {
		check(c.For(labels, nil), want)
	}
	for want, annotations := range map[string]text{
		"unexpected end":             {strategyKey: `{"cpuReclaimThresholdPercent": 1`},
		`did you mean "request"?`:    {strategyKey: `{"cpuReclaimThresholdPercent": 1, "memoryCalculatePolicy": "Request"}`},
		"cpuReclaim has no effect":   {strategyKey: `{"cpuReclaim": 1}`},
		`reservation" has no effect`: {nodePrefix + "reservation": "{}"},
	} {
		check(c.For(nil, annotations), want)
	}
}

func TestLabelsOfANodeBecomeHints(t *testing.T) {
	got := Config{}.For(text{bindPolicyLabel: "FullPCPUsOnly", numaPolicyLabel: restricted}, nil)
	assert.Equal(t, "the node", got, Node{Hints: workload.NodeHints{BindPolicy: fullCores, NUMAPolicy: restricted}})
}

func TestSpared(t *testing.T) {
	assert.Equal(t, "without a policy", Spared(nil), workload.Spared{})
	for policy, want := range map[string]workload.Spared{
		`["BECPUEvict", "BEMemoryEvict"]`: {},
		`["BECPUEvict"]`:                  {Memory: true},
		`["BEMemoryEvict", "CPUEvict"]`:   {CPU: true},
		`[]`:                              {CPU: true, Memory: true},
		`BECPUEvict`:                      {CPU: true, Memory: true},
	} {
		assert.Equal(t, policy, Spared(text{evictionKey: policy}), want)
	}
}
