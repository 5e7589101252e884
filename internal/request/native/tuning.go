package native

import (
	"fmt"
	"slices"

	"github.com/corral-nri/corral/allocator"
	"github.com/corral-nri/corral/config"
	"github.com/corral-nri/corral/internal/base/suggest"
	"github.com/corral-nri/corral/internal/request"
	"github.com/corral-nri/corral/internal/workload"
)

// findOverruledTuning finds a container that may not get the tuning which it asks for,
// because it shares its pod's CPUs with one that has another.
func findOverruledTuning(resolver request.Resolver, cfg *config.Config, pod *workload.Pod) []request.Finding {
	if len(pod.Containers) < 2 || !slices.ContainsFunc(cfg.Pools, letsPodsTune) {
		return nil
	}
	parsed, _ := read(cfg, pod) // an error refuses the containers
	r, readable := parsed.(*reading)
	if !readable || r == unannotated {
		return nil
	}
	sharers := sharersOf(resolver, cfg, pod)
	var common config.Tuning
	for _, s := range sharers {
		common = common.Quietest(s.tuning)
	}
	for _, s := range sharers {
		key, a := r.annotationOf(s.name)
		if a == nil {
			continue
		}
		if overruled := a.Tuning.Keys & config.CPUKeys & common.Differences(s.tuning); overruled != 0 {
			message := fmt.Sprintf("%s shares its CPUs with a container that differs on %s, and one value counts "+
				"for both; give them the same", suggest.Quote(s.name), overruled)
			return []request.Finding{{Kind: request.Unmet, Key: key, Message: message}}
		}
	}
	return nil
}

func letsPodsTune(pool config.Pool) bool { return pool.AllowedTuning() != 0 }

// annotationOf returns the annotation that counts for a container, or nil.
func (r *reading) annotationOf(container string) (key string, _ *annotation) {
	if own := r.own(container); own != nil || r.pod == nil {
		return ContainerPrefix + container, own
	}
	return PodKey, r.pod()
}

// A sharer is a container that keeps running on CPUs which its pod holds.
type sharer struct {
	name   string
	tuning config.Tuning
}

func sharersOf(resolver request.Resolver, cfg *config.Config, pod *workload.Pod) []sharer {
	var sharers []sharer
	in := request.Input{Config: cfg, Pod: resolver.Read(cfg, pod)}
	for i := range pod.Containers {
		in.Container = &pod.Containers[i]
		resolved, err := request.Resolve(in)
		r := &resolved.Request
		if err == nil && resolved.Exclusive() && r.Scope != allocator.ContainerScope && !r.Init {
			sharers = append(sharers, sharer{name: r.Container, tuning: resolved.TuningIn(cfg.Pool(r.Pool))})
		}
	}
	return sharers
}
