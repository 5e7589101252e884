package manifest

import (
	"cmp"
	"math"
	"strings"

	"github.com/corral-nri/corral/internal/base/yamldoc"
	"github.com/corral-nri/corral/internal/request/volcano"
	"github.com/corral-nri/corral/internal/workload"
)

const volcanoGroup = "batch.volcano.sh"

// A podTemplate is a Pod, or the template of one.
type podTemplate struct {
	pod     yamldoc.Value
	parents []*parent // from its object inwards
}

// A parent is a map around templates. It is searched once, however many they are.
type parent struct {
	key    string
	fields map[string]yamldoc.Value
}

func newParent(v yamldoc.Value) *parent {
	fields := v.Pick("metadata", "name", "groupName", "topologyPolicy", "leaderTemplate",
		"replicas", "count", "numOfHosts", "parallelism", "completions", "size")
	return &parent{key: v.Key, fields: fields}
}

// A podSet is a pod, and how many of it run at once.
type podSet struct {
	pod      workload.Pod
	part     string // tells it from its object's other sets, like the name of a task
	replicas int64
	numbered bool
}

// reportTo has the template's mistakes reported, now that the search has shown it to be one.
func (t *podTemplate) reportTo(report *yamldoc.Report) {
	t.pod = report.Of(t.pod)
	for _, p := range t.parents {
		for key, field := range p.fields {
			p.fields[key] = report.Of(field)
		}
	}
}

func (t *podTemplate) read(of typeMeta) podSet {
	set := podSet{
		pod:      readPod(t.pod, !of.builtIn()),
		part:     t.part(),
		replicas: 1,
		numbered: of.kind != "Pod" && of.kind != "DaemonSet",
	}
	if !set.numbered {
		return set
	}
	for _, p := range t.parents[1:] {
		set.replicas = times(set.replicas, t.copiesBy(p))
	}
	if of.group == volcanoGroup {
		set.takeTopologyPolicy(t.parents[len(t.parents)-1].fields["topologyPolicy"])
	}
	return set
}

// copiesBy returns how many times one of the maps around the template repeats it.
func (t *podTemplate) copiesBy(p *parent) int64 {
	fields := p.fields
	if strings.EqualFold(p.key, "leaderWorkerTemplate") {
		size := countOr(fields["size"], 1) // with the leader
		switch {
		case strings.EqualFold(t.pod.Key, "leaderTemplate"):
			return 1
		case fields["leaderTemplate"].Present():
			return max(size-1, 0)
		}
		return size
	}
	parallelism := countOr(fields["parallelism"], 1)
	atOnce := min(parallelism, countOr(fields["completions"], parallelism))
	replicas := countOr(fields["replicas"], countOr(fields["count"], 1))
	return times(times(replicas, countOr(fields["numOfHosts"], 1)), atOnce)
}

// part returns the innermost name on the way to the template, such as "worker" for a task, a group or a key.
func (t *podTemplate) part() string {
	name := roleIn(t.pod.Key)
	for i := len(t.parents) - 1; i > 0; i-- {
		p := t.parents[i]
		name = cmp.Or(name, text(p.fields["name"].Quiet()), text(p.fields["groupName"].Quiet()), roleIn(p.key))
	}
	return name
}

var structuralWords = strings.NewReplacer(
	"leaderworker", "", "template", "", "specs", "", "spec", "", "group", "", "pod", "", "job", "")

// roleIn returns "head" for "headGroupSpec", and nothing for "jobTemplate".
func roleIn(key string) string { return structuralWords.Replace(strings.ToLower(key)) }

// takeTopologyPolicy does what Volcano's controller does for the pods of a task.
func (s *podSet) takeTopologyPolicy(policy yamldoc.Value) {
	if text(policy) == "" {
		return
	}
	at := policy.Choice(volcano.Policies...)
	if at < 0 {
		return
	}
	if s.pod.Annotations == nil {
		s.pod.Annotations = map[string]string{}
	}
	s.pod.Annotations[volcano.PolicyKey] = volcano.Policies[at]
}

func countOr(v yamldoc.Value, absent int64) int64 {
	if !v.Present() {
		return absent
	}
	return int64(v.Int(0, math.MaxInt32))
}

// times keeps a product of counts from overflowing.
func times(a, b int64) int64 { return min(a*b, math.MaxInt32) }
