package katalyst

import (
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/corral-nri/corral/internal/base/suggest"
	"github.com/corral-nri/corral/internal/request"
	"github.com/corral-nri/corral/internal/workload"
)

const (
	noun = "Katalyst's enhancement"
	// maxWordBytes is more than a pool's name has, and more of any word than a message shows.
	maxWordBytes = 128
)

var (
	enhancementKeys  = []string{memoryKey, cpuKey}
	enhancementLimit = request.Limit{Bytes: 2 << 10, Entries: 64, Depth: 1, Noun: "keys"}
)

// enhancements are a pod's settings beside its level.
type enhancements struct {
	numaBinding, numaExclusive bool
	pool                       string
	tolerance, rssThreshold    float64
	burstPolicy                string
	burstPercent               *int

	// written are the known keys that the pod itself sets.
	written []string
	// unknown are the first of the other keys: one more than a warning names, to tell whether there are more.
	unknown []string
	// bad tells of the known keys that have bad values.
	bad []string
}

func checkEnhancementLimits(pod *workload.Pod) error {
	for _, key := range enhancementKeys {
		if _, err := enhancementLimit.Annotation(pod, key); err != nil {
			return err
		}
	}
	return nil
}

// PoolOf returns the shared pool that a pod names, if any.
func PoolOf(annotations map[string]string) string {
	if err := checkEnhancementLimits(&workload.Pod{Annotations: annotations}); err != nil {
		return ""
	}
	e, _ := readEnhancements(annotations) // malformed ones name no pool
	return e.pool
}

func readEnhancements(annotations map[string]string) (enhancements, error) {
	var e enhancements
	for _, annotation := range enhancementKeys {
		text := annotations[annotation]
		if text == "" {
			continue
		}
		var values map[string]string
		if err := json.Unmarshal([]byte(text), &values); err != nil {
			return enhancements{}, fmt.Errorf(`annotation %s: %w; write an object of strings, such as {"numa_binding": "true"}`,
				annotation, err)
		}
		var unknown []string
		for _, key := range slices.Sorted(maps.Keys(values)) {
			known := e.set(key, values[key])
			if known {
				e.written = append(e.written, key)
			} else {
				unknown = append(unknown, clip(key))
			}
		}
		e.addUnknown(unknown)
	}
	slices.Sort(e.written)
	e.written = slices.Compact(e.written)
	return e, nil
}

// over fills in what the pod leaves out from the pool file's defaults.
func (e enhancements) over(defaults map[string]string) enhancements {
	var unknown []string
	for _, key := range slices.Sorted(maps.Keys(defaults)) {
		if slices.Contains(e.written, key) {
			continue
		}
		known := e.set(key, defaults[key])
		if !known {
			unknown = append(unknown, key)
		}
	}
	e.addUnknown(unknown)
	return e
}

// enhancementNames are the keys that set knows.
var enhancementNames = []string{
	"numa_binding", "numa_exclusive", "cpuset_pool", "suppression_tolerance_rate", "rss_overuse_threshold",
	"cpu_burst_policy", "cpu_burst_percent",
}

// set notes a bad value, which counts as none.
func (e *enhancements) set(key, value string) (known bool) {
	var err error
	switch key {
	case "numa_binding":
		e.numaBinding, err = parseFlag(value)
	case "numa_exclusive":
		e.numaExclusive, err = parseFlag(value)
	case "cpuset_pool":
		e.pool = clip(value)
	case "suppression_tolerance_rate":
		e.tolerance, err = parseRatio(value)
	case "rss_overuse_threshold":
		e.rssThreshold, err = parseRatio(value)
	case "cpu_burst_policy":
		e.burstPolicy = clip(value)
		err = oneOf(value, "default", "closed", "static", "dynamic")
	case "cpu_burst_percent":
		e.burstPercent, err = parsePercent(value)
	default:
		return false
	}
	if err != nil {
		// A pod's containers share the old slice.
		e.bad = append(slices.Clip(e.bad), fmt.Sprintf("%s %s: %v", noun, key, err))
	}
	return true
}

// addUnknown does not write to the old slice, which a pod's containers share.
func (e *enhancements) addUnknown(keys []string) {
	if len(keys) == 0 {
		return
	}
	all := slices.Concat(e.unknown, keys)
	slices.Sort(all)
	all = slices.Compact(all)
	e.unknown = slices.Clone(all[:min(len(all), request.MaxNamed+1)])
}

// burst returns the percentage of its quota by which a container may burst, or nil if the pod does not say.
func (e *enhancements) burst() *int {
	switch e.burstPolicy {
	case "closed":
		return new(0)
	case "static", "dynamic":
		if e.burstPercent == nil {
			return new(100)
		}
		return e.burstPercent
	}
	return nil
}

// clip lets go of the end of a long word.
func clip(word string) string {
	if len(word) <= maxWordBytes {
		return word
	}
	return strings.Clone(word[:maxWordBytes])
}

func parseFlag(text string) (bool, error) {
	return text == "true", oneOf(text, "true", "false")
}

func oneOf(text string, choices ...string) error {
	if slices.Contains(choices, text) {
		return nil
	}
	return fmt.Errorf("unknown value %s; %s", suggest.Quote(text), suggest.Fix(text, choices))
}

// parseRatio returns 0 with an error.
func parseRatio(text string) (float64, error) {
	value, err := strconv.ParseFloat(text, 64)
	if err == nil && value > 0 && !math.IsInf(value, 0) {
		return value, nil
	}
	return 0, fmt.Errorf("%s is no ratio; write a number above 0", suggest.Quote(text))
}

// parsePercent returns nil with an error. The kernel takes at most 100.
func parsePercent(text string) (*int, error) {
	value, err := strconv.ParseFloat(text, 64)
	if err == nil && value >= 0 {
		return new(int(min(value, 100))), nil
	}
	return nil, fmt.Errorf("%s is no percentage; write a number from 0 to 100", suggest.Quote(text))
}

// notes tell of the enhancements that have no effect on a pod of some level.
func (e *enhancements) notes(level string) []string {
	notes := slices.Clone(e.bad)
	for _, key := range e.written {
		if need := e.unmetNeed(key, level); need != "" {
			notes = append(notes, fmt.Sprintf("%s %s has no effect without %s", noun, key, need))
		}
	}
	if len(e.unknown) > 0 {
		notes = append(notes, request.NoEffect(noun, e.unknown))
	}
	return notes
}

// unmetNeed returns what a known key lacks to have an effect, or "".
func (e *enhancements) unmetNeed(key, level string) string {
	switch {
	case key == "numa_exclusive" && e.numaExclusive && (level != Dedicated || !e.numaBinding):
		return Dedicated + " and numa_binding"
	case key == "numa_binding" && e.numaBinding && level == System:
		return "another level than " + System
	case key == "cpuset_pool" && e.pool != "" && level != Shared && level != System:
		return Shared + " or " + System
	case (key == "suppression_tolerance_rate" || key == "rss_overuse_threshold") && level != Reclaimed:
		return Reclaimed
	case key == "cpu_burst_percent" && e.burstPolicy != "static" && e.burstPolicy != "dynamic":
		return "cpu_burst_policy static or dynamic"
	}
	return ""
}
