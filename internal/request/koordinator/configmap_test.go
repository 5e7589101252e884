package koordinator

import (
	"errors"
	"strings"
	"testing"

	"github.com/corral-nri/corral/config"
	"github.com/corral-nri/corral/internal/testkit/assert"
)

type text = map[string]string

func good(t *testing.T, data text) Config {
	t.Helper()
	c, rejections := Config{}.Update(data)
	assert.Equal(t, "rejections", rejections, nil)
	return c
}

func TestMergeRule(t *testing.T) {
	c := good(t, text{
		colocationKey: "\ufeff" + `{"enable": true, "memoryCalculatePolicy": "request", "nodeConfigs": [
			{"nodeSelector": {"matchLabels": {"pool": "a"}},
				"cpuReclaimThresholdPercent": 70, "memoryCalculatePolicy": "", "enable": null},
			{"nodeSelector": {"matchLabels": {"pool": "b"}}, "enable": false},
			{"nodeSelector": {"matchLabels": {"pool": "c"}}, "cpuReclaimThresholdPercent": 70, "degradeTimeMinutes": 0},
			{"cpuReclaimThresholdPercent": 1},
			{"nodeSelector": {"matchExpressions": [{"key": "pool", "operator": "Near"}]}, "cpuReclaimThresholdPercent": 2},
			{"nodeSelector": {"matchExpressions": [{"key": "pool", "operator": "NotIn", "values": ["d"]}]},
				"CPURECLAIMTHRESHOLDPERCENT": 0},
			{"nodeSelector": {}, "cpuReclaimThresholdPercent": 80}]}`,
		thresholdKey: `{"clusterStrategy": {"enable": true, "cpuSuppressThresholdPercent": 60}, "nodeStrategies": [
			{"name": "a", "nodeSelector": {"matchLabels": {"pool": "a"}}, "cpuSuppressPolicy": "cfsQuota"}]}`,
	})
	for pool, want := range map[string]int{"a": 70, "c": 60, "d": 80, "e": 0} {
		offer := c.For(text{"pool": pool}, nil).Settings.Offer
		assert.Equal(t, "the percentage of "+pool, offer.CPU.Percent, want)
		assert.Equal(t, "the policy of "+pool, offer.Memory.By, config.ByRequests)
	}
	assert.Equal(t, "an explicit false", c.For(text{"pool": "b"}, nil).Settings.Offer, nil)
	a := c.For(text{"pool": "a"}, nil).Settings
	suppress := config.Suppress{Percent: 60, MinCPUs: 2, ByQuota: true, Measure: config.ByUsage}
	assert.Equal(t, "suppression", *a.Suppress, suppress)
	assert.Equal(t, "eviction", a.Evict, config.Evict{Memory: &config.MemoryEvict{Percent: 70, LowerPercent: 68}})

	annotations := text{
		nodePrefix + "colocation-strategy": `{"cpuReclaimThresholdPercent": 50, "memoryReclaimThresholdPercent": 40}`,
	}
	labels := text{"pool": "a", nodePrefix + "cpu-reclaim-ratio": "0.7", nodePrefix + "memory-reclaim-ratio": "-1"}
	offer := c.For(labels, annotations).Settings.Offer
	assert.Equal(t, "by the node's label", offer.CPU.Percent, 70)
	assert.Equal(t, "by the node's annotation", offer.Memory.Percent, 40)
	off := good(t, text{colocationKey: `{"nodeConfigs": [{"nodeSelector": {}, "enable": true}]}`})
	assert.Equal(t, "off for the cluster", off.For(nil, nil).Settings.Offer, nil)
}

func TestBadKeyKeepsItsLastGoodValue(t *testing.T) {
	assert.Equal(t, "the defaults", good(t, text{colocationKey: ""}).For(nil, nil), Node{})
	first := good(t, text{colocationKey: `{"enable": true}`, thresholdKey: `{"clusterStrategy": {"enable": true}}`})
	for _, bad := range [][2]string{
		{`{"cpuReclaimThresholdPercent": "65"}`, ""},
		{`{"cpuReclaimThresholdPercent": 65.5}`, "{"},
		{`{"resourceDiffThreshold": 2}`, `{"clusterStrategy": {"cpuSuppressThresholdPercent": 101}}`},
		{`{"nodeConfigs": [{"enable": 1}]}`, `{"nodeStrategies": {}}`},
		// This number stands for no value, which only an optional field can have.
		{
			`{"cpuReclaimThresholdPercent": -2147483648}`,
			`{"clusterStrategy": {"cpuSuppressThresholdPercent": -2147483648}}`,
		},
	} {
		data := text{colocationKey: bad[0], thresholdKey: bad[1], burstConfigKey: `{"clusterStrategy": {"policy": "auto"}}`}
		c, rejections := first.Update(data)
		assert.Equal(t, "the first reason", rejections[0].Reason, "ColocationCfgUnmarshalFailed")
		assert.Equal(t, "the second reason", rejections[1].Reason, "SLOCfgUnmarshalFailed")
		want := first.For(nil, nil)
		want.Settings.Burst = &config.Burst{
			Kernel: true, Quota: true, KernelPercent: 1000, QuotaPercent: 300, PoolPercent: 50,
		}
		assert.Equal(t, bad[0], c.For(nil, nil), want)
		c, _ = Config{}.Update(data)
		assert.Equal(t, "unknown without an earlier value", c.For(nil, nil).OfferUnknown, true)
	}
}

func TestNoSettingIsIgnoredSilently(t *testing.T) {
	n := good(t, text{
		"system-config": "{}", colocationKey: `{"midCPUThresholdPercent": 1, "extensions": {}}`,
		thresholdKey: `{"clusterStrategy": {"enable": true, "cpuEvictBESatisfactionLowerPercent": 70}}`,
		qosKey: `{"clusterStrategy": {"cgroupRoot": {"a": 1},
			"lsClass": {"cpuQOS": {"enable": true},
				"memoryQOS": {"enable": true, "minLimitPercent": 50, "priorityEnable": 1}},
			"beClass": {"cpuQOS": {"enable": true}, "blkioQOS": {"enable": true}, "resctrlQOS": {"enable": true}}}}`,
	}).For(nil, text{nodePrefix + "system-qos-resource": "{}"})
	words := []string{
		"system-config", "midCPUThresholdPercent", "eviction for CPU is off", "cgroupRoot", "lsClass: groupIdentity",
		"wmarkRatio", "priorityEnable", "beClass: blkioQOS", "system-qos-resource",
	}
	assert.Mentions(t, errors.New(strings.Join(n.Unsupported, "\n")), words...)
	assert.Equal(t, "notes", len(n.Unsupported), len(words))
	assert.Equal(t, "classes", n.Settings.Classes, map[config.Class]config.ClassQoS{
		config.Service: {Memory: config.MemoryQoS{MinPercent: 50}},
		config.Batch:   {Cache: &config.CacheQoS{EndPercent: 30, BandwidthPercent: 100}},
	})
}

func check(t *testing.T, manifest string) config.Problems {
	t.Helper()
	bundle, problems := config.ParseBundle("", []byte(manifest), IsConfigMap)
	assert.Equal(t, "the manifest's problems", problems, nil)
	if len(bundle.Foreign) != 1 {
		t.Fatalf("found %d ConfigMaps of Koordinator's", len(bundle.Foreign))
	}
	return Check(bundle.Foreign[0], func(*config.Colocation) []string { return nil })
}

func TestCheck(t *testing.T) {
	const manifest = "kind: ConfigMap\r\ndata:\r\n" + `  cpu-burst-config: '{"clusterStrategy": {"policy": "atuo"}}'`
	assert.Mentions(t, check(t, manifest).Err(), "line 3", `"auto"`)
	sample := assert.Sample(t, "koordinator/slo-controller-config.yaml")
	assert.Equal(t, "the sample's problems", check(t, string(sample)), nil)
}

func TestKeysThatAreNotReadAreWarnings(t *testing.T) {
	const (
		named  = "kind: ConfigMap\nmetadata: {name: slo-controller-config}\n"
		other  = "kind: ConfigMap\ndata: {system-config: '{}'}\n"
		unread = ": corral does not read this key"
	)
	for manifest, want := range map[string]string{
		named + "data: {cpu-normalization-config: '{}'}": "cpu-normalization-config" + unread,
		named + "data: {of-a-later-release: }":           "of-a-later-release" + unread,
		named + "data: {colocaton-config: '{}'}":         "colocaton-config" + unread + `; did you mean "colocation-config"?`,
		other:                                            "system-config" + unread,
		"kind: ConfigMap\ndata: {a: b}\n---\n" + other:   "system-config" + unread,
		`{"kind": "List", "items": [{"kind": "ConfigMap", "data": {"system-config": ""}}]}`: "system-config" + unread,
	} {
		assert.Equal(t, manifest, check(t, manifest), config.Problems{{Message: want, Warning: true}})
	}
	assert.Equal(t, "without data", check(t, named), nil)
}
