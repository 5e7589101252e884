package webhook

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/corral-nri/corral/config"
	"github.com/corral-nri/corral/internal/kube/podspec"
	"github.com/corral-nri/corral/internal/kube/units"
)

// LimitedBy returns the pools' resources that a quota limits.
func LimitedBy(quota *corev1.ResourceQuota) []string {
	var resources []string
	for key := range quota.Spec.Hard {
		name, ofRequests := strings.CutPrefix(string(key), corev1.DefaultResourceRequestsPrefix)
		if ofRequests && units.IsResource(name) {
			resources = append(resources, name)
		}
	}
	return resources
}

// addForQuotas makes a need cover the most that a cost can come to, in the pools that have a quota.
func (p *Policy) addForQuotas(n need, c cost, quotas []string) {
	if c.keepsMore {
		c.exclusive.SMT = config.SMTOnePerCore // a node lets it keep a core for each CPU that it pays for
	}
	p.raise(n, c, func(pool string) bool {
		return slices.Contains(quotas, units.Resource(pool)) && p.anyPool(pool, units.Advertised)
	})
}

// checkCharged denies a new pod that has fewer units than a quota must see, as after another webhook's change.
func (p *Policy) checkCharged(pod *corev1.Pod, needs []need) error {
	quotas := p.Quotas(pod.Namespace)
	if len(quotas) == 0 {
		return nil
	}
	charged := pod.DeepCopy()
	charge(charged, needs)
	for _, name := range quotas {
		has := podspec.Requested(pod, corev1.ResourceName(name))
		due := podspec.Requested(charged, corev1.ResourceName(name))
		if has < due {
			return fmt.Errorf("the pod needs %d of %s for its namespace's quota, and has %d; "+
				"try again, or write that resource in its containers' limits", due, name, has)
		}
	}
	return nil
}

// checkSameRules keeps a pod under a quota to the rules that it was admitted by. A node goes by the labels
// that the pod started with, so with other labels it could be resized into a pool unseen.
func (p *Policy) checkSameRules(before, pod *corev1.Pod) error {
	if len(p.Quotas(pod.Namespace)) == 0 {
		return nil
	}
	for _, file := range p.Files {
		for i := range file.Rules {
			selector := labels.SelectorFromValidatedSet(file.Rules[i].Match.Labels)
			if selector.Matches(labels.Set(before.Labels)) != selector.Matches(labels.Set(pod.Labels)) {
				return errors.New("a rule places containers by these labels, which cannot change " +
					"in a namespace that has a quota on a pool; " + fixByNewPod)
			}
		}
	}
	return nil
}

// MissesBatch reports whether a pod could slip out of a quota by having its requests converted.
func MissesBatch(quota *corev1.ResourceQuota) bool {
	has := func(name corev1.ResourceName) bool {
		_, limited := quota.Spec.Hard[name]
		return limited
	}
	for _, c := range conversions {
		ordinary := has(c.from) || has(corev1.DefaultResourceRequestsPrefix+c.from)
		if ordinary && !has(corev1.DefaultResourceRequestsPrefix+c.to) {
			return true
		}
	}
	return sparesBestEffort(&quota.Spec) // which a converted pod without limits is
}

func sparesBestEffort(quota *corev1.ResourceQuotaSpec) bool {
	selects := func(r corev1.ScopedResourceSelectorRequirement) bool {
		return r.ScopeName == corev1.ResourceQuotaScopeNotBestEffort
	}
	return slices.Contains(quota.Scopes, corev1.ResourceQuotaScopeNotBestEffort) ||
		quota.ScopeSelector != nil && slices.ContainsFunc(quota.ScopeSelector.MatchExpressions, selects)
}
