package nodeconfig

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/corral-nri/corral/internal/kube/client"
)

// Object is a NodeConfig or, if it has a Template, a NodeConfigTemplate.
type Object struct {
	Metadata struct {
		Name            string
		OwnerReferences []struct{ Kind string }
	}
	Spec struct {
		Spec
		NodeSelector metav1.LabelSelector
		Template     *Spec
	}
}

// derived reports whether WAO's controller made the object of a template, whose match it may have outlived.
func (o *Object) derived() bool {
	for _, owner := range o.Metadata.OwnerReferences {
		if owner.Kind == "NodeConfigTemplate" {
			return true
		}
	}
	return false
}

// longestRest is how many rounds go by, at most, before a kind that could not be listed is tried again.
const longestRest = 30

// A Lister lists a namespace's objects over and over. It asks ever more rarely for a kind
// that is not installed, or that the operator has not let corral read.
type Lister struct {
	api       *client.Client
	namespace string
	kinds     []*kind // in their order of precedence
}

type kind struct {
	group, resource string
	forbidden       bool
	rest, rested    int // in rounds
}

// NewLister makes no call.
func NewLister(api *client.Client, namespace string) *Lister {
	l := &Lister{api: api, namespace: namespace}
	for _, resource := range []string{"nodeconfigs", "nodeconfigtemplates"} {
		for _, group := range []string{"node.waok8s.github.io", "wao.bitmedia.co.jp"} {
			l.kinds = append(l.kinds, &kind{group: group, resource: resource})
		}
	}
	return l
}

// List is one round. It returns the objects in their order of precedence, and what keeps it from seeing others.
func (l *Lister) List(ctx context.Context) (all []Object, problems []string, err error) {
	var forbidden []string
	for _, k := range l.kinds {
		objects, err := l.list(ctx, k)
		if err != nil {
			return nil, nil, err
		}
		all = append(all, objects...)
		if k.forbidden {
			forbidden = append(forbidden, k.resource+"."+k.group)
		}
	}
	if len(forbidden) > 0 {
		problems = append(problems, fmt.Sprintf("any NodeConfigs in %s are passed over, because corral may not list %s; "+
			"to use them, set power.nodeConfigs in the chart", l.namespace, strings.Join(forbidden, ", ")))
	}
	return all, problems, nil
}

func (l *Lister) list(ctx context.Context, k *kind) ([]Object, error) {
	if k.rested < k.rest {
		k.rested++
		return nil, nil
	}
	request := l.api.REST(schema.GroupVersion{Group: k.group, Version: "v1beta1"}).Get()
	request = request.Namespace(l.namespace).Resource(k.resource).Param("resourceVersion", "0")
	objects, err := client.ListForeign[Object](ctx, request)
	k.forbidden = apierrors.IsForbidden(err)
	if k.forbidden || apierrors.IsNotFound(err) {
		k.rest = min(2*k.rest+1, longestRest)
		k.rested = 0
		return nil, nil
	}
	k.rest = 0
	slices.SortFunc(objects, func(a, b Object) int { return cmp.Compare(a.Metadata.Name, b.Metadata.Name) })
	return objects, err
}
