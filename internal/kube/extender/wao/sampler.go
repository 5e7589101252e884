package wao

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/hashicorp/golang-lru/v2/simplelru"

	"github.com/corral-nri/corral/internal/kube/extender/wao/nodeconfig"
	"github.com/corral-nri/corral/internal/kube/extender/wao/source"
)

const (
	callTimeout    = 3 * time.Second
	callsPerServer = 4
	fakePrediction = 3.14
	// maxStudies bounds the memory and the queues, since any pod's label can name a new model.
	maxStudies = 1 << 14
)

var errNotSampled = errors.New("the model has not been sampled yet")

// A question is a model and all its inputs but the load. Nodes with the same question share the samples.
type question struct {
	model           nodeconfig.Endpoint // its URL is ready to call
	fullLoad        float64             // the model's input when all CPUs are busy
	inlet, pressure float64             // only a power model takes them
}

// A study is what is known of a question.
type study struct {
	question
	profile *profile
	sampled time.Time
	err     error     // of the last try
	due     time.Time // for the next
	queued  bool
}

// A sampler makes the profiles of one kind of model, in the background.
type sampler struct {
	running context.Context
	kind    source.ModelKind
	ttl     time.Duration
	keys    *keyring

	mu      sync.Mutex
	studies *simplelru.LRU[question, *study]
	servers map[string]*server // by host
}

func newSampler(ctx context.Context, kind source.ModelKind, ttl time.Duration, keys *keyring) *sampler {
	studies, _ := simplelru.NewLRU[question, *study](maxStudies, nil) // fails only for a size below 1
	return &sampler{running: ctx, kind: kind, ttl: ttl, keys: keys, studies: studies, servers: map[string]*server{}}
}

// profile never waits. It has a model sampled that is new or due, and meanwhile returns the last profile.
func (s *sampler) profile(now time.Time, q question) (*profile, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	st, found := s.studies.Get(q)
	if !found {
		st = &study{question: q, err: errNotSampled}
		s.studies.Add(q, st)
	}
	if !st.queued && !now.Before(st.due) {
		s.enqueue(st)
	}
	if st.profile == nil {
		return nil, st.err
	}
	return st.profile, nil
}

// enqueue needs the lock. A study that finds the queue full is still due when it is next asked for.
func (s *sampler) enqueue(st *study) {
	host := source.Host(st.model.URL)
	if s.servers[host] == nil {
		s.servers[host] = &server{}
	}
	v := s.servers[host]
	if len(v.queue) >= maxStudies {
		return
	}
	st.queued = true
	v.queue = append(v.queue, st)
	if v.workers < callsPerServer {
		v.workers++
		go s.work(v)
	}
}

// work ends when the server's queue is empty.
func (s *sampler) work(v *server) {
	for {
		st := s.next(v)
		if st == nil {
			return
		}
		p, err := s.sample(st.question)
		s.mu.Lock()
		v.record(time.Now(), err)
		s.conclude(st, p, err)
		s.mu.Unlock()
	}
}

// next fails the studies of a resting server. It is nil when the worker is to end.
func (s *sampler) next(v *server) *study {
	s.mu.Lock()
	defer s.mu.Unlock()
	for len(v.queue) > 0 && s.running.Err() == nil {
		st := v.queue[0]
		v.queue = v.queue[1:]
		silence := v.resting(time.Now())
		if silence == nil {
			return st
		}
		s.conclude(st, nil, silence)
	}
	v.workers--
	return nil
}

// conclude needs the lock. A profile outlives a brief failure.
func (s *sampler) conclude(st *study, p *profile, err error) {
	now := time.Now()
	st.queued = false
	st.err = err
	if err == nil {
		st.profile = p
		st.sampled = now
		st.due = now.Add(s.ttl)
		return
	}
	st.due = now.Add(slowestRetry)
	if now.Sub(st.sampled) > s.ttl+readingLife {
		st.profile = nil
	}
}

func (s *sampler) sample(q question) (*profile, error) {
	var values [sampleCount]float64
	for i, utilisation := range sampleLoads {
		value, err := s.predict(q, utilisation)
		if err != nil {
			return nil, err
		}
		values[i] = value
	}
	return profileOf(values), nil
}

func (s *sampler) predict(q question, utilisation float64) (float64, error) {
	if q.model.Type == nodeconfig.Fake {
		return fakePrediction, nil
	}
	ctx, cancel := context.WithTimeout(s.running, callTimeout)
	defer cancel()
	web, err := s.keys.dial(ctx, q.model)
	if err != nil {
		return 0, err
	}
	inputs := []float64{utilisation * q.fullLoad}
	if s.kind == source.PowerConsumptionModel {
		inputs = append(inputs, q.inlet, q.pressure)
	}
	return web.Infer(ctx, q.model.URL, inputs)
}
