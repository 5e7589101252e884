package plan

import (
	"errors"
	"maps"
	"slices"
	"strconv"

	"github.com/corral-nri/corral/allocator"
	"github.com/corral-nri/corral/config"
	"github.com/corral-nri/corral/internal/request"
	"github.com/corral-nri/corral/internal/simulate/fit"
	"github.com/corral-nri/corral/internal/status"
	"github.com/corral-nri/corral/internal/workload"
)

// A pod is one that a cluster has been given, with what is known of it before it has a machine.
type pod struct {
	*fit.Pod
	// denial is why it gets to no kubelet, if it does not.
	denial *status.Refusal
	// invalid means that any node refuses one of its containers, however much room it has.
	invalid bool
	// firstExclusive names its first container that asks for CPUs of its own, if any does.
	firstExclusive string
}

// A submission is a pod as each layout of the machines that suit it would have it.
type submission struct {
	spec     *workload.Pod
	byLayout map[*allocator.Layout]*pod
}

// on needs a machine that suits the pod.
func (s *submission) on(m *Machine) *pod { return s.byLayout[m.Layout] }

// submit does for each pod what the API server and the webhook would. The warnings
// are of what a daemon cannot see, since NRI shows it one container at a time.
func submit(resolver request.Resolver, machines []Machine, specs []workload.Pod) ([]*submission, podWarnings) {
	var submissions []*submission
	var warnings podWarnings
	for i := range specs {
		s := &submission{spec: converted(resolver, machines, &specs[i]), byLayout: map[*allocator.Layout]*pod{}}
		for j := range machines {
			m := &machines[j]
			if s.on(m) != nil || !m.suits(s.spec) {
				continue
			}
			p, doubts := review(resolver, m.Layout, *s.spec, strconv.Itoa(i))
			s.byLayout[m.Layout] = p
			warnings.add(s.spec, doubts...)
			warnings.add(s.spec, m.doubtSelector(s.spec)...)
			warnings.add(s.spec, m.doubtConstraints(s.spec)...)
		}
		submissions = append(submissions, s)
	}
	return submissions, warnings
}

// converted returns a pod without its requests, if the webhook would turn those into batch resources.
func converted(resolver request.Resolver, machines []Machine, spec *workload.Pod) *workload.Pod {
	var files []*config.Config
	for i := range machines {
		if cfg := machines[i].Layout.Config(); !slices.Contains(files, cfg) && machines[i].suits(spec) {
			files = append(files, cfg)
		}
	}
	if resolver.Converts(files, spec) {
		return request.Converted(spec)
	}
	return spec
}

// review returns a pod as the webhook passes it on, with what it would warn of.
func review(resolver request.Resolver, layout *allocator.Layout, spec workload.Pod, uid string) (*pod, []string) {
	spec.UID = uid
	spec.Annotations = stamped(spec.Annotations, resolver.Stamps(layout.Config(), &spec))
	claimed := claimedBy(layout, &spec)
	p := &pod{Pod: fit.NewPod(resolver, spec).WithClaims(claimed)}
	p.note(p.Requests(layout, workload.NodeHints{}))
	if err := checkClaims(layout, &spec, claimed); err != nil {
		p.denial = refusalOf(&spec, spec.Containers[0].Name, allocator.BadRequest, err.Error())
	}
	var doubts []string
	for _, finding := range resolver.Check(layout.Config(), &spec) {
		if finding.Kind == request.Invalid {
			p.denial = refusalOf(&spec, spec.Containers[0].Name, allocator.BadRequest, finding.Message)
		} else {
			doubts = append(doubts, finding.Message)
		}
	}
	return p, doubts
}

// stamped leaves its arguments alone, since replicas share their annotations.
func stamped(annotations, stamps map[string]string) map[string]string {
	if len(stamps) == 0 {
		return annotations
	}
	both := map[string]string{}
	maps.Copy(both, annotations)
	maps.Copy(both, stamps)
	return both
}

// note takes in what the pod's containers ask for.
func (p *pod) note(results []request.Result) {
	for i := range results {
		result := &results[i]
		name := result.Request.Container
		p.invalid = p.invalid || result.Err != nil
		if p.denial == nil && errors.Is(result.Err, request.ErrNoSuchResource) {
			p.denial = refusalOf(p.spec(), name, allocator.NoRoom, result.Err.Error())
		}
		if p.denial == nil && errors.Is(result.Err, request.ErrTooManyExclusive) {
			p.denial = refusalOf(p.spec(), name, allocator.BadRequest, result.Err.Error())
		}
		if p.firstExclusive == "" && result.Exclusive() {
			p.firstExclusive = name
		}
	}
}

// startOn starts as much of the pod as a kubelet would.
func (p *pod) startOn(k *Kubelet) (refusals []status.Refusal) {
	if p.denial != nil {
		return []status.Refusal{*p.denial}
	}
	startup := k.Admit(p.spec())
	for !startup.Done() {
		if refusal := startup.Step(); refusal != nil {
			refusals = append(refusals, *refusal)
		}
	}
	return refusals
}

func (p *pod) spec() *workload.Pod { return &p.Pod.Pod }
