package manifest

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/corral-nri/corral/internal/base/suggest"
	"github.com/corral-nri/corral/internal/base/yamldoc"
	"github.com/corral-nri/corral/internal/workload"
)

// readClaimUses reads a pod's spec.resourceClaims, and which of its containers use each. They have no Spec yet.
func readClaimUses(list yamldoc.Value, containers []yamldoc.Value) []workload.ClaimUse {
	var uses []workload.ClaimUse
	var names []string
	for _, item := range atMost(maxClaimEntries, list) {
		use := readClaimUse(item)
		uses = append(uses, use)
		names = append(names, use.Name)
	}
	for _, container := range containers {
		for _, reference := range container.Get("resources").Get("claims").Items() {
			name := text(reference.Get("name"))
			at := slices.Index(names, name)
			if at < 0 {
				reference.Failf("the pod has no claim %s; add it to spec.resourceClaims", suggest.Quote(name))
				continue
			}
			user := workload.ClaimUser{Container: text(container.Get("name")), Request: text(reference.Get("request"))}
			uses[at].Users = append(uses[at].Users, user)
		}
	}
	return uses
}

func readClaimUse(item yamldoc.Value) workload.ClaimUse {
	fields := item.Fields("name", "resourceClaimName", "resourceClaimTemplateName")
	use := workload.ClaimUse{
		Name:         text(fields["name"]),
		Object:       cmp.Or(text(fields["resourceClaimName"]), text(fields["resourceClaimTemplateName"])),
		FromTemplate: fields["resourceClaimTemplateName"].Present(),
	}
	if item.IsMap() && fields["resourceClaimName"].Present() == use.FromTemplate {
		item.Failf("needs either resourceClaimName or resourceClaimTemplateName")
	}
	return use
}

// findClaims gives the claims of a workload's pods their specs. It returns the warnings of those not yet seen.
func (o *objects) findClaims(w *workloadObject, uses []workload.ClaimUse, seen map[objectID]bool) (warnings []string) {
	const missing = "%s: %s needs %s, which is in no manifest; it is planned without that claim"
	for i := range uses {
		use := &uses[i]
		id := objectID{kind: claimKind, namespace: w.id.namespace, name: use.Object}
		if use.FromTemplate {
			id.kind = claimTemplateKind
		}
		claim := o.claims[id]
		if claim == nil {
			warnings = append(warnings, fmt.Sprintf(missing, w.where, w.id, id))
			continue
		}
		use.Spec = &claim.spec
		if !seen[id] {
			warnings = append(warnings, claim.warnings...)
		}
		seen[id] = true
	}
	return warnings
}
