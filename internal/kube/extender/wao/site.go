package wao

import (
	"context"
	"fmt"
	"time"

	"github.com/sirupsen/logrus"

	"github.com/corral-nri/corral/internal/kube/extender/wao/nodeconfig"
	"github.com/corral-nri/corral/internal/kube/extender/wao/source"
	"github.com/corral-nri/corral/internal/simulate/curve"
)

const (
	fakeInlet    = 15.5
	fakePressure = 7.5

	// sensorMargin ends a sensor's call before the next is due.
	sensorMargin     = 600 * time.Millisecond
	discoveryTimeout = 9 * time.Second
	forever          = 100 * 365 * 24 * time.Hour
)

// A site is a node that has a NodeConfig, and what has been read about it.
type site struct {
	node   string
	config nodeconfig.Resolved
	stop   context.CancelFunc

	predictsPower    bool
	predictsResponse bool
	metered          bool // its BMC is asked for watts

	inlet, pressure reading[float64]
	power, response reading[nodeconfig.Endpoint]
	forecast        reading[forecast]
	learnt          reading[*curve.Curve] // nil while the BMC answers but has taught too little
}

// configure starts and stops pollers to match the NodeConfigs.
func (s *Scorer) configure(configs map[string]nodeconfig.Resolved) {
	before := *s.sites.Load()
	after := make(map[string]*site, len(configs))
	for node, config := range configs {
		after[node] = before[node]
		if after[node] == nil || after[node].config != config {
			after[node] = s.open(node, config)
		}
	}
	s.sites.Store(&after)
	for node, old := range before {
		if after[node] != old {
			old.stop()
		}
	}
}

// open polls only what the node's score needs.
func (s *Scorer) open(node string, config nodeconfig.Resolved) *site {
	ctx, stop := context.WithCancel(s.running)
	site := &site{node: node, config: config, stop: stop}
	if config.Problem != "" {
		logrus.Warnf("node %s gets the lowest power score: %s", node, config.Problem)
		site.predictsPower = true // with no reading, ever
		return site
	}
	if predictor := config.ResponsePredictor(); predictor.Exists() {
		site.predictsResponse = true
		s.locate(ctx, node, predictor, &site.response)
	}
	if predictor := config.PowerPredictor(); predictor.Exists() {
		site.predictsPower = true
		s.locate(ctx, node, predictor, &site.power)
		s.pollSensors(ctx, site)
		return site
	}
	if bmc, found := config.BMC(); found {
		site.metered = true
		m := &meter{scorer: s, node: node}
		go site.learnt.poll(ctx, scheduleOf("the power draw of "+node, bmc), fetcher(s, bmc, nil, m.learn))
	}
	return site
}

// pollSensors keeps the inputs of a site's power model fresh.
func (s *Scorer) pollSensors(ctx context.Context, site *site) {
	var bmc source.BMC
	inlet := site.config.MetricsCollector.InletTemp
	go site.inlet.poll(ctx, scheduleOf("the inlet temperature of "+site.node, inlet),
		fetcher(s, inlet, fakeInlet, bmc.InletTemperature))

	readPressure := func(ctx context.Context, web source.Client, url string) (float64, error) {
		return web.Pressure(ctx, url, site.node)
	}
	deltaP := site.config.MetricsCollector.DeltaP
	go site.pressure.poll(ctx, scheduleOf("the differential pressure of "+site.node, deltaP),
		fetcher(s, deltaP, fakePressure, readPressure))
}

// locate keeps a predictor's endpoint known.
func (s *Scorer) locate(ctx context.Context, node string, p nodeconfig.Predictor, r *reading[nodeconfig.Endpoint]) {
	if p.Provider.Type == "" {
		r.set(p.Model, forever)
		return
	}
	discover := func(ctx context.Context, web source.Client, url string) (nodeconfig.Endpoint, error) {
		found, err := web.Discover(ctx, url, p.Kind)
		return nodeconfig.Endpoint{Type: nodeconfig.V2, URL: found, BasicAuthSecret: p.Model.BasicAuthSecret}, err
	}
	when := schedule{
		what:    fmt.Sprintf("the %s of %s", p.Kind, node),
		every:   s.args.PredictorCacheTTL,
		timeout: discoveryTimeout,
	}
	go r.poll(ctx, when, fetcher(s, p.Provider, nodeconfig.Endpoint{Type: nodeconfig.Fake}, discover))
}

func scheduleOf(what string, sensor nodeconfig.Endpoint) schedule {
	every, _ := sensor.Interval() // checked on resolving
	return schedule{what: what, every: every, timeout: every - sensorMargin}
}

// A reader gets a value from a server.
type reader[V any] func(ctx context.Context, web source.Client, url string) (V, error)

// fetcher binds a reader to an endpoint and its login. A fake endpoint gives a fixed value.
func fetcher[V any](s *Scorer, e nodeconfig.Endpoint, fake V, read reader[V]) func(context.Context) (V, error) {
	return func(ctx context.Context) (V, error) {
		if e.Type == nodeconfig.Fake {
			return fake, nil
		}
		web, err := s.keys.dial(ctx, e)
		if err != nil {
			var none V
			return none, err
		}
		return read(ctx, web, e.URL)
	}
}
