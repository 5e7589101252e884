package agent

import (
	"context"
	"reflect"
	"time"

	"github.com/corral-nri/corral/allocator"
	"github.com/corral-nri/corral/config"
	"github.com/corral-nri/corral/internal/kube/deviceplugin"
	"github.com/corral-nri/corral/internal/status"
	"github.com/corral-nri/corral/topology"
)

// A sender hands a value to each daemon once, and again when it changes.
type sender[T any] struct {
	send    func(context.Context, T) error
	sent    T
	started time.Time // of the daemon that has it
}

func (s *sender[T]) offer(ctx context.Context, report *status.Report, value T) error {
	if report == nil || report.Started.Equal(s.started) && reflect.DeepEqual(value, s.sent) {
		return nil
	}
	if err := s.send(ctx, value); err != nil {
		return err
	}
	s.sent, s.started = value, report.Started
	return nil
}

// poolSender sends nothing for a ConfigMap that has gone, so the last pools stay.
func (a *agent) poolSender() func(context.Context) error {
	s := sender[status.PoolFiles]{send: a.daemon.SetPools}
	return func(ctx context.Context) error {
		node, files := a.node(), a.pools.Get(a.Pools.Namespace, a.Pools.Name)
		if node == nil || files == nil {
			return nil
		}
		return s.offer(ctx, a.report.Load(), status.PoolFiles{Source: "ConfigMap " + a.Pools.String(), Files: files.Data, Labels: node.Labels})
	}
}

// An advertiser offers the pools that are in force, which need not be the ConfigMap's.
type advertiser struct {
	deviceplugin.Plugins
	agent   *agent
	file    config.File
	machine *topology.Machine
}

func newAdvertiser(a *agent) *advertiser {
	return &advertiser{Plugins: deviceplugin.Plugins{Dir: a.DevicePluginDir}, agent: a}
}

func (ad *advertiser) turn(context.Context) error {
	switch report := ad.agent.report.Load(); {
	case report == nil:
	case report.Mode == status.Released:
		ad.Offer(nil)
		ad.machine = nil
	case report.Mode == status.Active && (report.Config.File != ad.file || !reflect.DeepEqual(report.Machine, ad.machine)):
		cfg, problems := report.Config.File.Parse()
		if cfg == nil {
			return problems.Err()
		}
		layout, _ := allocator.NewLayout(report.Machine, cfg) // the daemon reports the misfits
		ad.Offer(layout)
		ad.file, ad.machine = report.Config.File, report.Machine
	}
	return nil
}
