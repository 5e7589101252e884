// Package katalyst translates Katalyst's pod annotations.
package katalyst

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/corral-nri/corral/allocator"
	"github.com/corral-nri/corral/config"
	"github.com/corral-nri/corral/internal/request"
	"github.com/corral-nri/corral/internal/workload"
)

// The pod's level, and the reclaimed resources.
const (
	LevelKey        = prefix + "qos_level"
	ReclaimedCPU    = "resource." + prefix + "reclaimed_millicpu"
	ReclaimedMemory = "resource." + prefix + "reclaimed_memory"
)

const (
	domain     = "katalyst.kubewharf.io"
	prefix     = domain + "/"
	memoryKey  = prefix + "memory_enhancement"
	cpuKey     = prefix + "cpu_enhancement"
	networkKey = prefix + "network_enhancement"
)

var podAnnotations = request.Vocabulary{Noun: "annotation", Domain: domain, Keys: []string{LevelKey, memoryKey, cpuKey}}

// Source is Katalyst's dialect.
var Source = request.Source{
	Dialect: config.Katalyst,
	Sign:    sign,
	Read:    read,
	Stamp:   stampFor,
	Check:   checkPod,
}

func sign(cfg *config.Config, pod *workload.Pod) string {
	if key := request.FirstAnnotation(pod, LevelKey, memoryKey, cpuKey, networkKey); key != "" {
		return key
	}
	var last string // by name, in any order of iteration
	for _, aliases := range cfg.Katalyst.Aliases {
		for key, want := range aliases {
			if value, has := pod.Annotations[key]; has && value == want {
				last = max(last, key)
			}
		}
	}
	return last
}

type reading struct {
	levels levelSigns
	own    enhancements
	// malformed tells of enhancements that do not parse.
	malformed error
	unread    []string // tells of its other annotations in Katalyst's domain
	stamp     *dedication
}

func read(cfg *config.Config, pod *workload.Pod) (request.Reading, error) {
	// Any annotation may become an alias of a level.
	if len(pod.Annotations) == 0 {
		return nil, nil
	}
	if err := checkLimits(pod); err != nil {
		return nil, err
	}
	r := &reading{
		levels: readLevelSigns(cfg.Katalyst, pod.Annotations),
		unread: podAnnotations.Unread(pod.Annotations),
		stamp:  readStamp(pod.Annotations[request.DedicatedKey]),
	}
	r.own, r.malformed = readEnhancements(pod.Annotations)
	return r, nil
}

func checkLimits(pod *workload.Pod) error {
	if _, err := request.Annotation(pod, LevelKey, maxLevelBytes); err != nil {
		return err
	}
	if err := checkEnhancementLimits(pod); err != nil {
		return err
	}
	return checkStampLimit(pod)
}

func (r *reading) Apply(d *request.Draft) error {
	d.QoS.AddUnsupported(r.unread)
	options := d.Config.Katalyst
	level, err := r.levels.level(options)
	if err != nil || level == "" {
		return err
	}
	if r.malformed != nil {
		return r.malformed
	}
	e := r.own.over(options.Defaults)
	e.setQoS(&d.QoS)
	d.QoS.AddUnsupported(e.notes(level))

	wish := &request.Wish{
		Origin: request.Origin{Kind: request.ByPod, Text: "annotation " + LevelKey + ": " + level},
		Type:   config.Shared,
	}
	switch level {
	case Dedicated:
		if err := r.dedicate(d, wish, &e); err != nil {
			return err
		}
	case Reclaimed:
		wish.Type = config.Reclaimed
		wish.Traits.OneNode = e.numaBinding
	case System:
		wish.Placement.Pool = systemPool(d.Config, e.pool)
	default:
		wish.Traits.OneNode = e.numaBinding
		// "share" is Katalyst's name for its usual pool.
		if e.pool != "share" || d.Config.Pool(e.pool) != nil {
			wish.Placement.Pool = e.pool
		}
	}
	return d.Want(wish)
}

func (e *enhancements) setQoS(qos *request.QoS) {
	qos.Tolerance = e.tolerance
	qos.RSSThreshold = e.rssThreshold
	qos.BurstPercent = e.burst()
}

// systemPool returns the first shared pool whose name starts so, or "".
func systemPool(cfg *config.Config, start string) string {
	if start == "" {
		return ""
	}
	for i := range cfg.Pools {
		if pool := &cfg.Pools[i]; pool.Type == config.Shared && strings.HasPrefix(pool.Name, start) {
			return pool.Name
		}
	}
	return ""
}

// dedicate makes a wish one for the pod's own CPUs, unless it is an init container's.
func (r *reading) dedicate(d *request.Draft, wish *request.Wish, e *enhancements) error {
	count := roundUp(cmp.Or(d.PodMilliCPU, d.MilliCPU))
	if r.stamp != nil {
		if r.stamp.isInit(d.Container.Name) {
			return nil
		}
		count = min(count, r.stamp.cpus) // so that a forged one gains nothing
	}
	if count <= 0 {
		return fmt.Errorf("%s: its first container requests no CPU; set resources.requests.cpu", wish.Origin.Text)
	}
	wish.Type = config.Exclusive
	wish.Placement.CPUs = count
	wish.Traits.Scope = allocator.PodScope
	if !e.numaBinding {
		return nil
	}
	wish.Placement.Memory = config.MemoryLocal
	wish.Traits.WholeNodes = e.numaExclusive
	if !e.numaExclusive {
		wish.Placement.NUMA = config.NUMASingle
	}
	return nil
}

// roundUp returns the whole CPUs that hold a request.
func roundUp(milliCPU int64) int { return int((milliCPU + 999) / 1000) }
