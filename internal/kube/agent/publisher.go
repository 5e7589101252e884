package agent

import (
	"context"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/corral-nri/corral/internal/base/suggest"
	"github.com/corral-nri/corral/internal/kube/agent/publish"
	"github.com/corral-nri/corral/internal/kube/client"
	"github.com/corral-nri/corral/internal/request"
	"github.com/corral-nri/corral/internal/request/volcano"
	"github.com/corral-nri/corral/internal/simulate/fit"
	"github.com/corral-nri/corral/internal/status"
)

const (
	// policyLabel overrules the flag, since Volcano sends a node only the pods of its one policy.
	policyLabel = request.Domain + "/topology-policy"
	// outageGrace lets a daemon restart without its node being declared unready.
	outageGrace = 10 * time.Second
)

// A publisher gathers what kubectl and schedulers are told of the node.
type publisher struct {
	agent     *agent
	objects   publish.Publisher
	lastReady time.Time

	devices     map[string]int
	devicesRead time.Time
	examiner    examiner
	pools       poolFile
	posted      []notice // those that still stand
}

func newPublisher(ctx context.Context, a *agent) *publisher {
	return &publisher{
		agent: a,
		objects: publish.Publisher{
			Client:           a.api,
			Done:             ctx.Done(),
			State:            true,
			Volcano:          a.PublishVolcano,
			ResourceTopology: a.PublishNRT,
		},
		lastReady: time.Now(),
	}
}

func (p *publisher) reconcile(ctx context.Context) error {
	a := p.agent
	node := a.node()
	report := a.report.Load()
	if report == nil {
		// Another agent may write the objects meanwhile, and the next daemon gets the whole grace.
		p.objects.Forget()
		p.lastReady = time.Now()
		return nil
	}
	if node == nil || !a.pods.Synced() {
		return nil
	}
	if report.Mode == status.Released {
		return p.objects.Withdraw(ctx, a.Node)
	}
	heard := a.heard.Load()
	ready := heard && report.Mode == status.Active && report.Connected
	mayRecover := !ready && report.Mode != status.StandingBack
	if mayRecover && time.Since(p.lastReady) < outageGrace {
		return nil
	}
	if ready {
		p.lastReady = time.Now()
		if err := p.refreshDevices(ctx); err != nil {
			return err
		}
	}
	if heard {
		p.examiner.refresh(ctx, a.daemon, report)
	} else {
		p.examiner = examiner{}
	}
	return p.publish(ctx, node, report, heard, ready)
}

// publish writes the objects. heard is whether the daemon still answers, and ready whether it places containers.
func (p *publisher) publish(ctx context.Context, node *corev1.Node, report *status.Report, heard, ready bool) error {
	a := p.agent
	settings, _ := a.koordinator(node)
	pods := a.pods.All()
	policies := publish.PoliciesOf(p.pools.read(report.Config.File), topologyPolicy(node, a.TopologyPolicy))
	err := p.objects.Publish(ctx, &publish.Node{
		Object:      node,
		Report:      report,
		Pods:        byRuntimeUID(pods),
		Policies:    policies,
		Fingerprint: publish.Fingerprint(pods),
		Silent:      !heard,
		Findings:    p.examiner.findings,
		State: fit.State{
			Ready:   ready,
			Hints:   settings.Hints,
			Devices: p.devices,
			Curve:   a.curve.Load(),
		},
	})
	p.postNew(p.notices(node, policies))
	return err
}

// notices tell of what was to be published, and is not or does not hold.
func (p *publisher) notices(node *corev1.Node, policies publish.Policies) []notice {
	var all []notice
	warn := func(why reason, message string) {
		all = append(all, notice{about: client.AboutNode(node), warning: true, reason: why, message: message})
	}
	for _, name := range p.objects.MissingCRDs() {
		warn(crdMissing, fmt.Sprintf("corral cannot publish this node, since there is no CRD %s; install it", name))
	}
	own, labelled := node.Labels[policyLabel]
	if p.objects.Volcano && labelled && !slices.Contains(volcano.Policies, own) {
		warn(policyNotEnforced, fmt.Sprintf("The label %s is ignored: %s", policyLabel, suggest.Fix(own, volcano.Policies)))
	}
	if shortfall := policies.Shortfall(); shortfall != "" && (p.objects.Volcano || p.objects.ResourceTopology) {
		warn(policyNotEnforced, shortfall)
	}
	return all
}

func (p *publisher) postNew(standing []notice) {
	for _, n := range standing {
		if !slices.Contains(p.posted, n) {
			p.agent.post(n)
		}
	}
	p.posted = standing
}

func (p *publisher) refreshDevices(ctx context.Context) error {
	if time.Since(p.devicesRead) <= publish.Recheck {
		return nil
	}
	devices, err := p.agent.daemon.Devices(ctx)
	if err != nil {
		return err
	}
	p.devices = devices
	p.devicesRead = time.Now()
	return nil
}

func topologyPolicy(node *corev1.Node, byDefault string) string {
	own := node.Labels[policyLabel]
	if slices.Contains(volcano.Policies, own) {
		return own
	}
	return byDefault
}
