package wao

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/sirupsen/logrus"
	corev1 "k8s.io/api/core/v1"

	"github.com/corral-nri/corral/internal/kube/extender/wao/nodeconfig"
	"github.com/corral-nri/corral/internal/kube/extender/wao/source"
	"github.com/corral-nri/corral/internal/simulate/curve"
)

var errNoResponseModel = errors.New("the node has no response-time model, or its BMC has not named it")

// load is a node's CPU use without and with the pod, and its capacity, in thousandths of a CPU.
type load struct{ before, after, capacity float64 }

// rise is what the pod adds, given the watts at each utilisation.
func (l load) rise(watts func(utilisation float64) float64) cost {
	return costOf(watts(l.after/l.capacity) - watts(l.before/l.capacity))
}

// A round is one call of Score.
type round struct {
	*Scorer
	now      time.Time
	used     usages
	hasUsage bool
	app      string
	demand   int64
	weights  weights

	models   map[nodeconfig.Endpoint]nodeconfig.Endpoint // the response-time models for the application
	failures []failure
}

// Score returns 0 to 10 for each node, and waits for nothing.
// It is 0 where an input is missing, and 1 where the CPUs would not do.
func (s *Scorer) Score(_ context.Context, pod *corev1.Pod, nodes []string) []int64 {
	scores := s.points(pod, nodes)
	for i, points := range scores {
		scores[i] = scoreOf(points)
	}
	return scores
}

// points are WAO's scores, from 0 to 100.
func (s *Scorer) points(pod *corev1.Pod, nodes []string) []int64 {
	sites := *s.sites.Load()
	r := s.newRound(pod, s.weightsFor(pod, nodes, sites))
	watts := make([]draw, len(nodes))
	times := make([]cost, len(nodes))
	for i, node := range nodes {
		watts[i], times[i] = r.estimate(node, sites[node])
	}
	s.ledger.record(r.now, r.failures)
	if slices.ContainsFunc(watts, func(d draw) bool { return d.origin == guessed && d.cost >= 0 }) {
		s.guessNoted.Do(func() {
			logrus.Warn("some nodes have no power model, and no curve from a BMC or RAPL yet, " +
				"so their power scores are all the same")
		})
	}

	points := normalise(level(watts))
	for i, response := range normalise(times) {
		points[i] = r.weights.merge(points[i], response)
	}
	return points
}

func (s *Scorer) newRound(pod *corev1.Pod, w weights) *round {
	now := time.Now()
	used, fresh := s.usages.get(now)
	return &round{
		Scorer:   s,
		now:      now,
		used:     used,
		hasUsage: fresh,
		app:      appName(pod),
		demand:   demand(pod),
		weights:  w,
		models:   map[nodeconfig.Endpoint]nodeconfig.Endpoint{},
	}
}

// weightsFor counts only power, unless some candidate predicts its response time.
func (s *Scorer) weightsFor(pod *corev1.Pod, nodes []string, sites map[string]*site) weights {
	configured := weights{power: int64(s.args.WeightPowerConsumption), response: int64(s.args.WeightResponseTime)}
	wanted := configured.of(pod)
	predictsResponse := func(node string) bool { return sites[node] != nil && sites[node].predictsResponse }
	if slices.ContainsFunc(nodes, predictsResponse) {
		return wanted
	}
	if wanted.response > 0 && wanted != (weights{power: 1, response: 1}) {
		s.weightNoted.Do(func() {
			logrus.Warnf("the weight of the response time has no effect on pod %s/%s and its like, "+
				"because no candidate has a response-time model", pod.Namespace, pod.Name)
		})
	}
	return weights{power: 1}
}

// fail notes why a node has no cost. The cause may be nil.
func (r *round) fail(node string, g gap, cause error) cost {
	r.failures = append(r.failures, failure{miss: miss{node: node, gap: g}, cause: cause})
	return failed
}

// estimate returns a node's two costs. The site is nil for a node without a NodeConfig.
func (r *round) estimate(node string, site *site) (watts draw, response cost) {
	l, known := r.loadOf(node)
	if !known {
		return draw{cost: r.fail(node, noUsage, nil)}, failed
	}
	if l.after > l.capacity {
		return draw{cost: overcommitted}, overcommitted
	}
	watts = draw{cost: failed}
	if r.weights.power > 0 {
		watts = r.addedWatts(node, site, l)
	}
	response = failed
	if r.weights.response > 0 {
		response = r.responseTime(node, site, l)
	}
	return watts, response
}

func (r *round) loadOf(node string) (l load, known bool) {
	use, measured := r.used.of(node)
	capacity := r.capacity(node)
	if !r.hasUsage || !measured || capacity <= 0 {
		return load{}, false
	}
	missed := r.tallies.unmeasured(node, r.cluster.Pods(node), use.begun)
	before := float64(use.milliCPU) + r.args.PodUsageAssumption*float64(missed)
	return load{before: before, after: before + float64(r.demand), capacity: float64(capacity)}, true
}

// addedWatts takes the best source that a node has.
func (r *round) addedWatts(node string, site *site, l load) draw {
	if site != nil && site.predictsPower {
		return draw{cost: r.predictedWatts(site, l), origin: fromModel}
	}
	if site != nil && site.metered {
		learnt, fresh := site.learnt.get(r.now)
		if !fresh {
			return draw{cost: r.fail(node, noSensor, nil)}
		}
		if learnt != nil {
			return draw{cost: l.rise(learnt.Watts), origin: fromBMC}
		}
	}
	if learnt := r.cluster.Curve(node); learnt != nil {
		return draw{cost: l.rise(learnt.Watts), origin: fromRAPL}
	}
	return draw{cost: costOf(curve.GuessPerCPU * float64(r.demand) / 1000), origin: guessed}
}

func (r *round) predictedWatts(site *site, l load) cost {
	if lack := site.lacks(r.now); lack != "" {
		return r.fail(site.node, lack, nil)
	}
	f, _ := site.forecast.get(r.now)
	switch {
	case f.profile != nil:
		return l.rise(f.profile.at)
	case f.err == nil || errors.Is(f.err, errNotSampled):
		return r.fail(site.node, notSampled, nil)
	default:
		return r.fail(site.node, modelFailed, f.err)
	}
}

func (r *round) responseTime(node string, site *site, l load) cost {
	model, err := r.responseModel(site)
	if err != nil {
		return r.fail(node, noResponseTime, err)
	}
	p, err := r.times.profile(r.now, question{model: model, fullLoad: r.args.CPUUsageFormat.fullLoad(l.capacity)})
	if errors.Is(err, errNotSampled) {
		return r.fail(node, notSampled, nil)
	}
	if err != nil {
		return r.fail(node, noResponseTime, err)
	}
	return costOf(p.at(l.after / l.capacity))
}

func (r *round) responseModel(site *site) (nodeconfig.Endpoint, error) {
	if site == nil {
		return nodeconfig.Endpoint{}, errNoResponseModel
	}
	endpoint, fresh := site.response.get(r.now)
	if !fresh {
		return nodeconfig.Endpoint{}, errNoResponseModel
	}
	if model, seen := r.models[endpoint]; seen {
		return model, nil
	}
	model, err := callable(endpoint, source.ResponseTimeModel, r.app)
	if err == nil {
		r.models[endpoint] = model
	}
	return model, err
}
