package request

import (
	"errors"
	"fmt"
	"maps"

	"github.com/corral-nri/corral/allocator"
	"github.com/corral-nri/corral/config"
	"github.com/corral-nri/corral/internal/workload"
)

const (
	// MaxExclusiveContainers bounds the searches that one pod can ask of a scheduler.
	MaxExclusiveContainers = 256
	// MaxSharingContainers is lower. It is for a pod's set or budget, where each container can move all the others.
	MaxSharingContainers = 64
)

// ErrTooManyExclusive is in the error that keeps a pod from every node. A node itself does not count its containers.
var ErrTooManyExclusive = errors.New("split the pod")

// A headcount is of the containers of a pod that ask for exclusive CPUs, or for NUMA nodes.
type headcount struct {
	exclusive int
	confined  int
	sharing   bool
}

func (h *headcount) add(r *Resolved) {
	if r.Request.Confined() {
		h.confined++
	}
	if r.Exclusive() {
		h.exclusive++
		h.sharing = h.sharing || r.Request.Scope == allocator.PodSetScope || r.Request.Scope == allocator.PodBudgetScope
	}
}

func (h *headcount) check() error {
	switch {
	case h.sharing && h.exclusive > MaxSharingContainers:
		return fmt.Errorf("more than %d containers divide their pod's exclusive CPUs; %w",
			MaxSharingContainers, ErrTooManyExclusive)
	case h.exclusive > MaxExclusiveContainers:
		return fmt.Errorf("more than %d containers of its pod ask for exclusive CPUs; %w",
			MaxExclusiveContainers, ErrTooManyExclusive)
	case h.confined > MaxExclusiveContainers:
		return fmt.Errorf("more than %d shared containers of its pod have the option numa or near; %w",
			MaxExclusiveContainers, ErrTooManyExclusive)
	}
	return nil
}

// A Result is what one container of a pod asks for, or why any node with these settings refuses it.
type Result struct {
	Resolved
	Err error
}

// ResolvePod returns a result for each container of a pod's spec. It runs every check that a node runs
// before it looks for room.
func (r Resolver) ResolvePod(cfg *config.Config, pod *workload.Pod, node NodeFacts) []Result {
	in := Input{Config: cfg, Pod: r.Read(cfg, pod), Node: node}
	launches := r.ReadLaunches(cfg, pod)
	results := make([]Result, len(pod.Containers))
	var count headcount
	var realTime realTimeGuard
	sliced := 0 // by the containers that keep running
	for i := range pod.Containers {
		in.Container = &pod.Containers[i]
		result := &results[i]
		result.Resolved, result.Err = Resolve(in)
		if result.Err != nil {
			continue
		}
		count.add(&result.Resolved)
		result.Err = count.check()
		if result.Err == nil {
			result.Err = admit(in, &result.Resolved, launches)
		}
		if result.Err == nil {
			result.Err = checkSlice(&result.Request, sliced)
		}
		if result.Err == nil {
			result.Err = realTime.admit(cfg, &result.Resolved)
		}
		if result.Err == nil && !result.Request.Init {
			sliced += result.Request.Slice
		}
	}
	return results
}

// checkSlice refuses a slice that its pod's set cannot have beside the CPUs of the slices before it.
func checkSlice(r *allocator.Request, before int) error {
	if r.Slice == 0 {
		return nil
	}
	if refusal := allocator.CheckSlice(r.Slice, r.CPUs, before); refusal != nil {
		return refusal
	}
	return nil
}

// admit runs the checks of a new container.
func admit(in Input, resolved *Resolved, launches Launches) error {
	if resolved.Forbidden != nil {
		return resolved.Forbidden
	}
	if _, err := launches.Of(in, resolved); err != nil {
		resolved.Origin.Kind = max(resolved.Origin.Kind, ByPod)
		return err
	}
	for _, name := range []string{resolved.Request.Pool, resolved.Request.Shared} {
		pool := in.Config.Pool(name)
		if pool == nil {
			continue
		}
		if err := pool.CheckOpenTo(in.Pod.Namespace); err != nil {
			return err
		}
	}
	return nil
}

// Stamps returns the annotations that the webhook adds to a new pod.
func (r Resolver) Stamps(cfg *config.Config, pod *workload.Pod) map[string]string {
	stamps := map[string]string{}
	for _, source := range r {
		if source.Stamp != nil && source.isOn(cfg) {
			maps.Copy(stamps, source.Stamp(r, cfg, pod))
		}
	}
	return stamps
}

// Check finds what is wrong with a pod as a whole.
func (r Resolver) Check(cfg *config.Config, pod *workload.Pod) []Finding {
	var findings []Finding
	for _, source := range r {
		if source.isOn(cfg) && source.Check != nil {
			findings = append(findings, source.Check(r, cfg, pod)...)
		}
		if source.isOn(cfg) {
			continue
		}
		if key := source.signIn(cfg, pod); key != "" {
			findings = append(findings, Finding{Kind: Unmet, Key: key, Message: source.describeOff(key)})
		}
	}
	return findings
}
