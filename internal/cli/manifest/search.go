package manifest

import (
	"slices"
	"strings"

	"github.com/corral-nri/corral/internal/base/yamldoc"
)

// policyGroups have objects that describe others' pods, in the shape of a template, and run none.
var policyGroups = []string{"kyverno.io", "mutations.gatekeeper.sh"}

// A search is the places in one object that hold containers.
type search struct {
	templates []podTemplate
	strays    []yamldoc.Value // containers outside a template
}

func findTemplates(object yamldoc.Value, t typeMeta) search {
	var s search
	switch {
	case t.builtIn():
		s.templates = []podTemplate{builtInTemplate(object, t.kind)}
	case slices.Contains(policyGroups, t.group):
	default:
		s.walkObject(object.Quiet())
	}
	return s
}

func builtInTemplate(object yamldoc.Value, kind string) podTemplate {
	keys := []string{"spec", "template"}
	switch kind {
	case "Pod":
		keys = nil
	case "CronJob":
		keys = []string{"spec", "jobTemplate", "spec", "template"}
	}
	t := podTemplate{pod: object}
	for _, key := range keys {
		t.parents = append(t.parents, newParent(t.pod))
		t.pod = t.pod.Get(key)
	}
	return t
}

// walkObject takes templates only from the spec. Any other, like a PodTemplate's, makes no pods by itself.
func (s *search) walkObject(object yamldoc.Value) {
	for _, field := range object.Entries() {
		switch strings.ToLower(field.Key) {
		case "metadata", "status":
		case "spec":
			s.walk(field, []*parent{newParent(object)})
		default:
			var other search
			other.walk(field, nil)
			s.strays = append(s.strays, other.strays...)
			for _, t := range other.templates {
				s.strays = append(s.strays, t.pod)
			}
		}
	}
}

func (s *search) walk(v yamldoc.Value, parents []*parent) {
	switch {
	case isTemplate(v):
		s.templates = append(s.templates, podTemplate{pod: v, parents: slices.Clone(parents)})
	case strings.EqualFold(v.Key, "containers") && listsMaps(v):
		s.strays = append(s.strays, v)
	case strings.EqualFold(v.Key, "workloadRef") && v.IsMap(): // a Rollout's, to the object that has its template
		s.strays = append(s.strays, v)
	case v.IsList():
		for _, item := range v.Items() {
			s.walk(item, parents)
		}
	case v.IsMap():
		parents = append(parents, newParent(v))
		for _, entry := range v.Entries() {
			s.walk(entry, parents)
		}
	}
}

func isTemplate(v yamldoc.Value) bool {
	named := strings.Contains(strings.ToLower(v.Key), "template")
	return named && v.IsMap() && listsMaps(v.Get("spec").Get("containers"))
}

func listsMaps(v yamldoc.Value) bool {
	return v.IsList() && slices.ContainsFunc(v.Items(), yamldoc.Value.IsMap)
}
