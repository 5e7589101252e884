package agent

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/corral-nri/corral/config"
	"github.com/corral-nri/corral/internal/kube/capacity"
	"github.com/corral-nri/corral/internal/kube/client"
	"github.com/corral-nri/corral/internal/kube/podspec"
	"github.com/corral-nri/corral/internal/status"
	"github.com/corral-nri/corral/internal/workload"
)

// firstReportGrace is how long an earlier agent's offer stays while this one has heard of no daemon.
const firstReportGrace = time.Minute

// An offerer advertises the daemon's offer as batch resources.
type offerer struct {
	agent   *agent
	pools   poolFile
	contest *contest
}

func newOfferer(a *agent) *offerer { return &offerer{agent: a, contest: newContest()} }

func (o *offerer) reconcile(ctx context.Context) error {
	a := o.agent
	node := a.node()
	report := a.report.Load()
	if node == nil || !a.pods.Synced() || a.superseded.Load() {
		return nil
	}
	offer, known := a.currentOffer(node, report)
	if !known {
		return nil
	}
	converts := offer != nil && o.pools.read(report.Config.File).Converts()
	resources := batchResources(node, offer, converts, a.pods.All())
	now := time.Now()
	if lost := o.contest.observe(node, now); lost != nil && offer != nil {
		a.post(contested(node, lost))
	}
	maps.DeleteFunc(resources, func(name corev1.ResourceName, _ int64) bool { return o.contest.yields(name, now) })
	return resources.Advertise(ctx, a.api, node)
}

func contested(node *corev1.Node, lost []corev1.ResourceName) notice {
	return notice{
		about:   client.AboutNode(node),
		warning: true,
		reason:  offerContested,
		message: fmt.Sprintf("Another writer, such as koord-manager, keeps changing %v, so corral leaves them alone "+
			"for %.0f minutes; stop that writer, or take its dialect out of colocation.offer.as", lost, yieldFor.Minutes()),
	}
}

// currentOffer adds to offerOf the cases that no report tells of.
func (a *agent) currentOffer(node *corev1.Node, report *status.Report) (offer *status.Offer, known bool) {
	if report == nil {
		return nil, time.Since(a.started) >= firstReportGrace
	}
	settings, _ := a.koordinator(node)
	offer, known = offerOf(report, a.heard.Load(), time.Now())
	if offer == nil && settings.OfferUnknown && report.Mode == status.Active {
		return nil, false
	}
	return offer, known
}

// offerOf returns what to advertise now, which may be nothing, or false if it is too early to say.
// heard is whether the daemon still answers, and so would say if its measurements were stale.
func offerOf(report *status.Report, heard bool, now time.Time) (offer *status.Offer, known bool) {
	if hasLeftNode(report) {
		return nil, true
	}
	measuring := false
	if report.Colocation != nil {
		offer = report.Colocation.Offer
		measuring = report.Colocation.Measuring
	}
	switch {
	case offer != nil && (heard || now.Before(offer.Expires)):
		return offer, true
	case !heard:
		return nil, true
	default:
		return nil, report.HasFacts && !measuring
	}
}

// batchResources returns what a node is to advertise for an offer, which may be nil. Each dialect is offered what the
// others' pods have not taken, so that nothing is sold twice, and never less than its own pods request.
// converts adds corral's own resources to those that the offer names.
func batchResources(node *corev1.Node, offer *status.Offer, converts bool, pods []*corev1.Pod) capacity.Offer {
	standing, _ := capacity.OfferOn(node)
	resources := standing.Lowered(pods)
	if offer == nil {
		return resources
	}
	for dialect, names := range podspec.BatchNames {
		offered := slices.Contains(offer.As, dialect) || converts && dialect == config.Corral
		if !offered {
			continue
		}
		taken := takenByOthers(pods, dialect)
		resources[names.CPU] = max(offer.MilliCPU-taken.MilliCPU, capacity.Requested(pods, names.CPU))
		resources[names.Memory] = max(offer.Memory-taken.Memory, capacity.Requested(pods, names.Memory))
	}
	return resources
}

func takenByOthers(pods []*corev1.Pod, own config.Dialect) workload.Amounts {
	others := slices.DeleteFunc(slices.Clone(podspec.BatchDialects), func(d config.Dialect) bool { return d == own })
	var sum workload.Amounts
	for _, pod := range pods {
		if !podspec.Ended(pod) {
			sum = sum.Plus(podspec.Batch(pod, others...).Request)
		}
	}
	return sum
}
