package nodeconfig

import (
	"errors"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
)

// Resolved is a node's configuration, or what is wrong with it.
type Resolved struct {
	Spec
	Problem string
}

// Resolve gives each node the first object that applies to it. Its problems say which objects are passed over.
func Resolve(objects []Object, nodes []*corev1.Node) (byNode map[string]Resolved, problems []string) {
	r := resolver{byNode: map[string]Resolved{}, open: make(map[string]*corev1.Node, len(nodes)), parsed: templates{}}
	for _, node := range nodes {
		r.open[node.Name] = node
	}
	for _, o := range objects {
		if o.derived() {
			problems = append(problems, "the NodeConfigs that a template owns are ignored; corral reads the template")
			continue
		}
		object := "NodeConfig " + o.Metadata.Name
		apply := r.applyConfig
		if o.Spec.Template != nil {
			object = "NodeConfigTemplate " + o.Metadata.Name
			apply = r.applyTemplate
		}
		if err := apply(object, o); err != nil {
			problems = append(problems, fmt.Sprintf("%s is ignored: %v", object, err))
		}
	}
	return r.byNode, problems
}

type resolver struct {
	byNode map[string]Resolved
	open   map[string]*corev1.Node // the nodes that no object has applied to yet
	parsed templates
}

func (r resolver) applyConfig(object string, o Object) error {
	node := o.Spec.NodeName
	if _, taken := r.byNode[node]; taken {
		return fmt.Errorf("another NodeConfig comes first for node %q", node)
	}
	if r.open[node] == nil {
		return fmt.Errorf("there is no node %q", node)
	}
	r.byNode[node] = checked(object, o.Spec.Spec)
	delete(r.open, node)
	return nil
}

func (r resolver) applyTemplate(object string, o Object) error {
	selector, err := metav1.LabelSelectorAsSelector(&o.Spec.NodeSelector)
	if err != nil {
		return fmt.Errorf("nodeSelector: %w", err)
	}
	before := len(r.open)
	for name, node := range r.open {
		if selector.Matches(labels.Set(node.Labels)) {
			r.byNode[name] = r.parsed.resolve(object, *o.Spec.Template, node)
			delete(r.open, name)
		}
	}
	if len(r.open) == before {
		return errors.New("it selects no node, or only those for which another object comes first")
	}
	return nil
}

func (parsed templates) resolve(object string, template Spec, node *corev1.Node) Resolved {
	spec, err := parsed.render(template, node)
	if err != nil {
		return faulty(object, err)
	}
	return checked(object, spec)
}

func checked(object string, spec Spec) Resolved {
	if err := spec.check(); err != nil {
		return faulty(object, err)
	}
	return Resolved{Spec: spec}
}

func faulty(object string, err error) Resolved {
	return Resolved{Problem: fmt.Sprintf("%s: %v", object, err)}
}
