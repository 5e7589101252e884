package agent

import (
	"context"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/corral-nri/corral/internal/kube/agent/publish"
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
}

func newPublisher(a *agent) *publisher {
	return &publisher{
		agent: a,
		objects: publish.Publisher{
			Client:           a.api,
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
	settings, _ := a.koordinator(node)
	return p.objects.Publish(ctx, &publish.Node{
		Object:   node,
		Report:   report,
		Pods:     byRuntimeUID(a.pods.All()),
		Policy:   topologyPolicy(node, a.TopologyPolicy),
		Silent:   !heard,
		Findings: p.examiner.findings,
		State: fit.State{
			Ready:   ready,
			Hints:   settings.Hints,
			Devices: p.devices,
			Curve:   a.curve.Load(),
		},
	})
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
