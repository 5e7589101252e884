package katalyst

import (
	"encoding/json"
	"fmt"
	"slices"

	"github.com/corral-nri/corral/config"
	"github.com/corral-nri/corral/internal/request"
	"github.com/corral-nri/corral/internal/request/bounded"
	"github.com/corral-nri/corral/internal/workload"
)

var stampLimit = request.Limit{Bytes: 8 << 10, Entries: 128, Depth: 2, Noun: "init containers"}

// stamp is what NRI does not show of a dedicated pod. The webhook writes it, as request.DedicatedKey.
type stamp struct {
	CPUs int      `json:"cpus"` // that its main container requests, rounded up
	Init []string `json:"init,omitempty"`
}

func stampFor(_ request.Resolver, cfg *config.Config, pod *workload.Pod) map[string]string {
	signs := readLevelSigns(cfg.Katalyst, pod.Annotations)
	level, err := signs.level(cfg.Katalyst)
	if err != nil || level != Dedicated {
		return nil
	}
	var s stamp
	for i := range pod.Containers {
		c := &pod.Containers[i]
		if c.Role == workload.Init {
			s.Init = append(s.Init, c.Name)
		}
		if c.Role == workload.Main {
			milliCPU, _ := c.CPURequest(pod.QoS)
			s.CPUs = roundUp(milliCPU)
			break
		}
	}
	text, _ := json.Marshal(s) // cannot fail
	return map[string]string{request.DedicatedKey: string(text)}
}

// checkStampLimit speaks of the pod, since its author has not written the stamp.
func checkStampLimit(pod *workload.Pod) error {
	if _, err := stampLimit.Annotation(pod, request.DedicatedKey); err == nil {
		return nil
	}
	return fmt.Errorf("its %s pod has more than %d %s, or their list in %s is longer than %d KiB; "+
		"use fewer init containers", Dedicated, stampLimit.Entries, stampLimit.Noun, request.DedicatedKey,
		stampLimit.Bytes>>10)
}

// A dedication is what is kept of a stamp.
type dedication struct {
	cpus int
	init []bounded.Fingerprint
}

// readStamp returns nil for a missing or malformed one.
func readStamp(text string) *dedication {
	if text == "" {
		return nil
	}
	var s stamp
	if err := json.Unmarshal([]byte(text), &s); err != nil {
		return nil
	}
	d := &dedication{cpus: s.CPUs, init: make([]bounded.Fingerprint, len(s.Init))}
	for i, name := range s.Init {
		d.init[i] = bounded.FingerprintOf(name)
	}
	return d
}

func (d *dedication) isInit(container string) bool {
	return slices.Contains(d.init, bounded.FingerprintOf(container))
}
