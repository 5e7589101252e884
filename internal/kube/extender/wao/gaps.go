package wao

import (
	"maps"
	"strings"
	"sync"
	"time"

	"github.com/sirupsen/logrus"

	"github.com/corral-nri/corral/internal/base/scrape"
)

// A gap is why a node gets no score, or none for its response time. It is the label of a metric.
type gap string

const (
	noUsage        gap = "no_cpu_use"
	badConfig      gap = "bad_nodeconfig"
	noSensor       gap = "no_sensor"
	noEndpoint     gap = "no_endpoint"
	notSampled     gap = "not_sampled"
	modelFailed    gap = "model_failed"
	noResponseTime gap = "no_response_time"
)

var explanations = map[gap]string{
	noUsage:        "no power score, because the metrics API gives no CPU use, or the node no CPU capacity",
	badConfig:      "no power score, because the NodeConfig is wrong",
	noSensor:       "no power score, because a sensor or the BMC gives no reading",
	noEndpoint:     "no power score, because the BMC has not named its model",
	notSampled:     "no score from a model until it has been sampled",
	modelFailed:    "no power score, because the model gives no prediction",
	noResponseTime: "no score for the response time, because no model has predicted it",
}

// forgetAfter is how long a gap must stay away to be logged anew.
const forgetAfter = time.Hour

// A miss is a gap of one node.
type miss struct {
	node string
	gap  gap
}

// A failure is a miss and, if that is known, its cause.
type failure struct {
	miss
	cause error
}

// A ledger counts the nodes that get no score, and logs each once.
type ledger struct {
	mu       sync.Mutex
	counts   map[gap]uint64
	lastSeen map[miss]time.Time
}

// record logs one line for each gap, since a server that fails takes many nodes with it.
func (l *ledger) record(now time.Time, failures []failure) {
	for gap, news := range l.count(now, failures) {
		nodes := make([]string, len(news))
		entry := logrus.NewEntry(logrus.StandardLogger())
		for i, f := range news {
			nodes[i] = f.node
			if f.cause != nil {
				entry = entry.WithError(f.cause)
			}
		}
		entry.WithField("nodes", strings.Join(nodes, ",")).Warn(explanations[gap])
	}
}

// count returns the failures that are new.
func (l *ledger) count(now time.Time, failures []failure) map[gap][]failure {
	l.mu.Lock()
	defer l.mu.Unlock()
	news := map[gap][]failure{}
	for _, f := range failures {
		l.counts[f.gap]++
		if _, seen := l.lastSeen[f.miss]; !seen {
			news[f.gap] = append(news[f.gap], f)
		}
		l.lastSeen[f.miss] = now
	}
	return news
}

func (l *ledger) prune(now time.Time) {
	l.mu.Lock()
	defer l.mu.Unlock()
	maps.DeleteFunc(l.lastSeen, func(_ miss, seen time.Time) bool { return now.Sub(seen) > forgetAfter })
}

// AddTo adds the scorer's metrics to a scrape.
func (s *Scorer) AddTo(page scrape.Page) {
	s.ledger.mu.Lock()
	defer s.ledger.mu.Unlock()
	for gap := range explanations {
		page.Counter("corral_power_unscored_total", "Times that a node got no score for a pod's power or response time.",
			float64(s.ledger.counts[gap]), "reason", string(gap))
	}
}
