package koordinator

import (
	"maps"
	"slices"

	"github.com/corral-nri/corral/config"
	"github.com/corral-nri/corral/internal/workload"
)

// The ConfigMap's keys.
const (
	colocationKey  = "colocation-config"
	thresholdKey   = "resource-threshold-config"
	qosKey         = "resource-qos-config"
	burstConfigKey = "cpu-burst-config"
)

// Keys are the keys of the ConfigMap that corral reads.
var Keys = []string{colocationKey, thresholdKey, qosKey, burstConfigKey}

// Config holds the last good value of each key. The zero value has the defaults.
type Config struct {
	colocation section[colocation]
	thresholds section[thresholds]
	qos        section[qos]
	burst      section[burst]
	// otherKeys has a note for each key that corral does not read.
	otherKeys []string
	// noOffer means that colocation-config has never been good, so nothing is known of the offer.
	noOffer bool
	updated bool
}

// A Rejection is a key whose last good value stays.
type Rejection struct {
	Key    string
	Reason string // as Koordinator's event has it
	Err    error
}

// Update returns the configuration after a change of the ConfigMap.
func (c Config) Update(data map[string]string) (Config, []Rejection) {
	var rejections []Rejection
	err := c.colocation.update(data, colocationKey, defaultColocation)
	if err != nil {
		rejections = append(rejections, Rejection{Key: colocationKey, Reason: "ColocationCfgUnmarshalFailed", Err: err})
	}
	c.noOffer = err != nil && (c.noOffer || !c.updated)
	c.updated = true

	rejectOnError := func(key string, err error) {
		if err != nil {
			rejections = append(rejections, Rejection{Key: key, Reason: "SLOCfgUnmarshalFailed", Err: err})
		}
	}
	rejectOnError(thresholdKey, c.thresholds.update(data, thresholdKey, defaultThresholds))
	rejectOnError(qosKey, c.qos.update(data, qosKey, defaultQoS))
	rejectOnError(burstConfigKey, c.burst.update(data, burstConfigKey, defaultBurst))

	c.otherKeys = nil
	for _, key := range slices.Sorted(maps.Keys(data)) {
		if !slices.Contains(Keys, key) {
			c.otherKeys = append(c.otherKeys, noteOfOtherKey(key))
		}
	}
	return c, rejections
}

// Node is the outcome for one node.
type Node struct {
	Settings     config.Colocation
	Hints        workload.NodeHints
	Unsupported  []string
	OfferUnknown bool
}

// For merges the strategies that apply to a node.
func (c Config) For(labels, annotations map[string]string) Node {
	thresholds := c.thresholds.merge(defaultThresholds, labels)
	qos := c.qos.merge(defaultQoS, labels)

	own := readNode(labels, annotations, c.colocation.merge(defaultColocation, labels))
	onInCluster := c.colocation.present && c.colocation.cluster.Enable

	n := Node{OfferUnknown: c.noOffer, Hints: own.hints}
	if onInCluster {
		n.Settings.Offer = own.colocation.translate()
	}
	n.Settings.Suppress = thresholds.suppress()
	n.Settings.Evict.Memory = thresholds.memoryEvict()
	n.Settings.Evict.Starvation = thresholds.starvation()
	n.Settings.Classes = qos.translate()
	if c.burst.present {
		n.Settings.Burst = new(c.burst.merge(defaultBurst, labels).translate())
	}
	n.Hints.BestEffortIsBatch = n.Settings.Suppress != nil

	n.Unsupported = slices.Concat(
		c.otherKeys, c.colocation.notes, c.thresholds.notes, c.qos.notes, c.burst.notes,
		thresholds.unsupported(), qos.unsupported(), own.notes,
	)
	return n
}

// Everywhere returns the outcome for the cluster as a whole and for each entry, for checking them all.
func (c Config) Everywhere() []Node {
	all := []Node{c.For(nil, nil)}
	for i := range max(len(c.colocation.entries), len(c.thresholds.entries), len(c.qos.entries), len(c.burst.entries)) {
		one := c
		one.colocation = c.colocation.only(i)
		one.thresholds = c.thresholds.only(i)
		one.qos = c.qos.only(i)
		one.burst = c.burst.only(i)
		all = append(all, one.For(nil, nil))
	}
	return all
}
