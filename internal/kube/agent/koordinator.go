package agent

import (
	"fmt"
	"sync"

	corev1 "k8s.io/api/core/v1"

	"github.com/corral-nri/corral/internal/request/koordinator"
)

// slo is the last good content of Koordinator's ConfigMap.
type slo struct {
	mu      sync.Mutex
	config  koordinator.Config
	version string
}

// koordinator returns the node's settings, and false until the ConfigMap has been looked for.
// If it is deleted, the last ones stay.
func (a *agent) koordinator(node *corev1.Node) (koordinator.Node, bool) {
	a.slo.mu.Lock()
	defer a.slo.mu.Unlock()
	if a.sloMap != nil {
		if !a.sloMap.Synced() {
			return koordinator.Node{}, false
		}
		a.updateSLO(node)
	}
	return a.slo.config.For(node.Labels, node.Annotations), true
}

// updateSLO needs slo.mu held.
func (a *agent) updateSLO(node *corev1.Node) {
	configMap := a.sloMap.Get(a.Koordinator.Namespace, a.Koordinator.Name)
	if configMap == nil || configMap.ResourceVersion == a.slo.version {
		return
	}
	updated, rejections := a.slo.config.Update(configMap.Data)
	a.slo.config = updated
	a.slo.version = configMap.ResourceVersion
	for _, r := range rejections {
		a.post(notice{
			about:    aboutNode(node),
			warning:  true,
			reason:   reason(r.Reason),
			message:  fmt.Sprintf("corral keeps the last good %s of ConfigMap %s: %v", r.Key, a.Koordinator, r.Err),
			occasion: configMap.ResourceVersion,
		})
	}
}
