package agent

import (
	"fmt"
	"strings"
	"sync"

	corev1 "k8s.io/api/core/v1"

	"github.com/corral-nri/corral/internal/kube/client"
	"github.com/corral-nri/corral/internal/request/koordinator"
)

// The reasons of events about a node's settings from Koordinator.
const (
	sloMissing reason = "SLOCfgMissing"
	sloIgnored reason = "SLOCfgIgnored"
)

// slo is the last good content of Koordinator's ConfigMap.
type slo struct {
	mu      sync.Mutex
	config  koordinator.Config
	version string
	pools   poolFile
	// These are what the last events have told.
	missing bool
	ignored string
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
	settings := a.slo.config.For(node.Labels, node.Annotations)
	a.tellIgnored(node, strings.Join(settings.Unsupported, ". "))
	return settings, true
}

// tellIgnored warns of the settings that corral passes over, when those change. It needs slo.mu held.
func (a *agent) tellIgnored(node *corev1.Node, notes string) {
	if notes != "" && notes != a.slo.ignored {
		a.post(notice{
			about:   client.AboutNode(node),
			warning: true,
			reason:  sloIgnored,
			message: "Koordinator's settings: " + notes,
		})
	}
	a.slo.ignored = notes
}

// tellMissing says once that there is no ConfigMap. That is no warning where the pool file has its own settings, and
// none was ever read. It needs slo.mu held.
func (a *agent) tellMissing(node *corev1.Node) {
	const words = "There is no ConfigMap %s, so corral has only the pool file's colocation and the last settings that " +
		"it has read. If Koordinator's is elsewhere, as in koordinator-system, set colocation.koordinatorConfigMap"
	report := a.report.Load()
	if a.slo.missing || report == nil {
		return
	}
	a.slo.missing = true
	a.post(notice{
		about:    client.AboutNode(node),
		warning:  a.slo.version != "" || a.slo.pools.read(report.Config.File).Colocation.Line == 0,
		reason:   sloMissing,
		message:  fmt.Sprintf(words, a.Koordinator),
		occasion: a.slo.version,
	})
}

// updateSLO takes in a new version of the ConfigMap, and warns of its bad parts. It needs slo.mu held.
func (a *agent) updateSLO(node *corev1.Node) {
	configMap := a.sloMap.Get(a.Koordinator.Namespace, a.Koordinator.Name)
	if configMap == nil {
		a.tellMissing(node)
		return
	}
	a.slo.missing = false
	if configMap.ResourceVersion == a.slo.version {
		return
	}
	updated, rejections := a.slo.config.Update(configMap.Data)
	a.slo.config = updated
	a.slo.version = configMap.ResourceVersion
	for _, r := range rejections {
		a.post(notice{
			about:    client.AboutNode(node),
			warning:  true,
			reason:   reason(r.Reason),
			message:  fmt.Sprintf("corral keeps the last good %s of ConfigMap %s: %v", r.Key, a.Koordinator, r.Err),
			occasion: configMap.ResourceVersion,
		})
	}
}
