// Package metrics turns the node's report into Prometheus metrics. Unless the operator asks for
// pod series, every label comes from a fixed list, the pool file or the machine, and never from a pod.
package metrics

import (
	"errors"
	"maps"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/corral-nri/corral/allocator"
	"github.com/corral-nri/corral/internal/base/scrape"
	"github.com/corral-nri/corral/internal/node"
	"github.com/corral-nri/corral/internal/status"
)

var reasons = []allocator.Reason{
	allocator.BadRequest,
	allocator.Memory,
	allocator.Namespace,
	allocator.NamespaceLimit,
	allocator.NoRoom,
	allocator.NUMA,
	allocator.SharedFloor,
	allocator.Tuning,
}

// Options says what a scrape shows beyond the default.
type Options struct {
	// PodSeries names each exclusive container and its pod, to anyone who can reach the port.
	PodSeries bool
}

// Metrics counts the hooks, and serves scrapes.
type Metrics struct {
	report  func() *status.Report
	options Options

	mu       sync.Mutex // guards the rest
	hooks    map[string]*scrape.Histogram
	refusals map[allocator.Reason]uint64
	failures uint64
}

// New returns metrics that call report on each scrape, so that none outlives its pool.
func New(report func() *status.Report, options Options) *Metrics {
	m := &Metrics{
		options:  options,
		report:   report,
		hooks:    map[string]*scrape.Histogram{},
		refusals: map[allocator.Reason]uint64{},
	}
	// A series that starts at zero lets increase() see the first refusal.
	for _, reason := range reasons {
		m.refusals[reason] = 0
	}
	return m
}

// Observe records one hook.
func (m *Metrics) Observe(hook string, took time.Duration, err error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.hooks[hook] == nil {
		m.hooks[hook] = &scrape.Histogram{}
	}
	m.hooks[hook].Observe(took)
	if refusal, refused := errors.AsType[*node.RefusalError](err); refused {
		m.refusals[refusal.Reason]++
	} else if err != nil {
		m.failures++
	}
}

// Handler serves a scrape.
func (m *Metrics) Handler() http.Handler {
	return scrape.Handler(func(page scrape.Page) {
		s := sink{page}
		report := m.report()
		s.report(report)
		if m.options.PodSeries {
			s.podSeries(report)
		}
		m.addHooks(s)
	})
}

func (m *Metrics) addHooks(s sink) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, hook := range slices.Sorted(maps.Keys(m.hooks)) {
		s.Histogram(prefix+"hook_duration_seconds", "Time that the runtime waited for corral, by hook.",
			m.hooks[hook], "hook", hook)
	}
	for reason, n := range m.refusals {
		s.counter("refusals_total", "Creations, starts and resizes that were refused, by reason.", n,
			"reason", string(reason))
	}
	s.counter("hook_failures_total", "Requests that failed through a fault in corral.", m.failures)
}
