package koordinator

import (
	"encoding/json"
	"fmt"
	"math"
	"strconv"

	"github.com/corral-nri/corral/internal/base/suggest"
	"github.com/corral-nri/corral/internal/request"
	"github.com/corral-nri/corral/internal/workload"
)

// A node's labels and annotations.
const (
	nodePrefix       = "node." + domain + "/"
	bindPolicyLabel  = nodePrefix + "cpu-bind-policy"
	numaPolicyLabel  = nodePrefix + "numa-topology-policy"
	cpuRatioLabel    = nodePrefix + "cpu-reclaim-ratio"
	memoryRatioLabel = nodePrefix + "memory-reclaim-ratio"
	strategyKey      = nodePrefix + "colocation-strategy"
	systemKey        = nodePrefix + "system-qos-resource"
)

var (
	nodeLabels = request.Vocabulary{
		Noun:   "label",
		Domain: domain,
		Keys:   []string{bindPolicyLabel, numaPolicyLabel, cpuRatioLabel, memoryRatioLabel},
	}
	nodeAnnotations = request.Vocabulary{Noun: "annotation", Domain: domain, Keys: []string{strategyKey, systemKey}}
)

// nodeSettings are what a Node object says for itself.
type nodeSettings struct {
	colocation colocation
	hints      workload.NodeHints
	notes
}

// readNode lays a node's annotation, and then its labels, over the ConfigMap's strategy.
func readNode(labels, annotations map[string]string, inherited colocation) nodeSettings {
	n := nodeSettings{colocation: inherited}
	n.readStrategy(annotations[strategyKey])
	n.readRatio(labels, cpuRatioLabel, &n.colocation.CPUReclaimThresholdPercent)
	n.readRatio(labels, memoryRatioLabel, &n.colocation.MemoryReclaimThresholdPercent)
	n.hints.NUMAPolicy = n.readWord(labels, numaPolicyLabel, numaPolicies...)
	switch n.readWord(labels, bindPolicyLabel, "None", "FullPCPUsOnly", spread) {
	case "FullPCPUsOnly":
		n.hints.BindPolicy = fullCores
	case spread:
		n.hints.BindPolicy = spread
	}
	if _, set := annotations[systemKey]; set {
		n.add("annotation " + systemKey + ": only the pool file divides CPUs; give it a shared pool named " + systemPool)
	}
	n.add(nodeLabels.Unread(labels)...)
	n.add(nodeAnnotations.Unread(annotations)...)
	return n
}

// CheckNodeLabels tells of the labels of Koordinator's that would have no effect on a node.
func CheckNodeLabels(labels map[string]string) []string {
	return readNode(labels, nil, defaultColocation).notes
}

func (n *nodeSettings) readStrategy(text string) {
	own := n.colocation
	if !decode(&n.notes, strategyKey, text, &own) {
		return
	}
	if err := own.check(); err != nil {
		n.ignore(strategyKey, err)
		return
	}
	n.colocation = own
	known, _ := json.Marshal(defaultColocation) // cannot fail
	n.add(unknownFields("annotation "+strategyKey, []byte(text), known)...)
}

func (n *nodeSettings) readRatio(labels map[string]string, key string, percent *int) {
	text, set := labels[key]
	if !set {
		return
	}
	ratio, err := strconv.ParseFloat(text, 64)
	if err == nil && ratio >= 0 && ratio <= 100 {
		*percent = int(math.Round(100 * ratio))
		return
	}
	n.add(fmt.Sprintf("label %s: %s is no ratio from 0 to 100; write 0.7 for 70%%", key, suggest.Quote(text)))
}

// readWord returns "" for a label that is missing or bad.
func (n *nodeSettings) readWord(labels map[string]string, key string, choices ...string) string {
	if err := oneOf("label "+key, labels[key], choices...); err != nil {
		n.add(err.Error())
		return ""
	}
	return labels[key]
}
