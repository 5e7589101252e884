package koordinator

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/corral-nri/corral/allocator"
	"github.com/corral-nri/corral/config"
	"github.com/corral-nri/corral/internal/request"
	"github.com/corral-nri/corral/internal/workload"
)

// The policies of binding that mean something to corral.
const (
	fullCores = "FullPCPUs"
	spread    = "SpreadByPCPUs"
)

var bindPolicies = []string{"Default", fullCores, spread, "ConstrainedBurst"}

// bindSpec is how a pod of the class LSE or LSR wants its CPUs.
type bindSpec struct {
	required, preferred string
	apart               bool
	err                 error
}

func (r *reading) readSpec(pod *workload.Pod) error {
	if _, set := pod.Annotations[specKey]; !set {
		return nil
	}
	if r.class != config.Critical {
		r.ignore(specKey, errors.New("it needs the label "+ClassLabel+": LSE or LSR"))
		return nil
	}
	text, err := request.Annotation(pod, specKey, maxSettingsBytes)
	if err != nil {
		return err
	}
	r.spec = parseSpec(text)
	r.addOtherFields(specKey, text, "requiredCPUBindPolicy", "preferredCPUBindPolicy", "preferredCPUExclusivePolicy")
	return nil
}

func parseSpec(text string) bindSpec {
	var spec struct{ RequiredCPUBindPolicy, PreferredCPUBindPolicy, PreferredCPUExclusivePolicy string }
	if err := unmarshal([]byte(text), &spec); err != nil {
		return bindSpec{err: fmt.Errorf(`annotation %s: %w; write {"preferredCPUBindPolicy": "FullPCPUs"}`, specKey, err)}
	}
	err := errors.Join(
		oneOf("requiredCPUBindPolicy", spec.RequiredCPUBindPolicy, bindPolicies...),
		oneOf("preferredCPUBindPolicy", spec.PreferredCPUBindPolicy, bindPolicies...),
		oneOf("preferredCPUExclusivePolicy", spec.PreferredCPUExclusivePolicy, "None", "PCPULevel", "NUMANodeLevel"),
	)
	if err != nil {
		return bindSpec{err: fmt.Errorf("annotation %s: %w", specKey, err)}
	}
	return bindSpec{
		required:  spec.RequiredCPUBindPolicy,
		preferred: spec.PreferredCPUBindPolicy,
		apart:     spec.PreferredCPUExclusivePolicy == "NUMANodeLevel",
	}
}

// bind makes a wish one for CPUs that the pod's containers have to themselves.
func (s *bindSpec) bind(d *request.Draft, wish *request.Wish) error {
	milliCPU := cmp.Or(d.PodMilliCPU, d.MilliCPU)
	if milliCPU <= 0 || milliCPU%1000 != 0 {
		return fmt.Errorf("%s: the pod must request a whole number of CPUs, and requests %dm; "+
			"change its containers' resources.requests.cpu", wish.Origin.Text, milliCPU)
	}
	if s.err != nil {
		return s.err
	}
	required := cmp.Or(d.Node.Hints.BindPolicy, s.required)
	insists := s.required == fullCores || s.required == spread
	if insists && s.required != required {
		return fmt.Errorf("annotation %s: it requires %s, and this node %s; use another node", specKey, s.required, required)
	}
	wish.Type = config.Exclusive
	wish.Placement.CPUs = int(milliCPU / 1000)
	wish.Traits.Scope = allocator.PodScope
	wish.Traits.Apart = s.apart
	wish.NodesSMT = d.Node.Hints.BindPolicy != ""
	// Whole cores are the default, and meet FullPCPUs and PCPULevel.
	switch cmp.Or(required, s.preferred) {
	case spread:
		wish.Placement.SMT = config.SMTOnePerCore
		wish.Traits.SMTOptional = required == ""
	case fullCores:
		wish.Placement.Stated |= config.OptionSMT
	}
	return nil
}
