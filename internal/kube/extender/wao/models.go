package wao

import (
	"context"
	"errors"
	"math"
	"strings"
	"time"

	"github.com/corral-nri/corral/internal/kube/extender/wao/nodeconfig"
	"github.com/corral-nri/corral/internal/kube/extender/wao/source"
)

// A forecast is the profile of a node's power model or, without one, the reason.
type forecast struct {
	profile *profile
	err     error
	awaited *question // what is being sampled for the node
}

// followModels has the models sampled before a pod needs them, and again as their sensors move.
func (s *Scorer) followModels(context.Context) error {
	now := time.Now()
	for _, site := range *s.sites.Load() {
		capacity := s.capacity(site.node)
		if capacity <= 0 {
			continue
		}
		fullLoad := s.args.CPUUsageFormat.fullLoad(float64(capacity))
		if site.predictsPower {
			s.followPower(now, site, fullLoad)
		}
		// A model that depends on the application must wait for a pod to name one.
		if model, known := site.response.get(now); known && !strings.Contains(model.URL, "{{") {
			_, _ = s.times.profile(now, question{model: model, fullLoad: fullLoad}) // Score reports a failure
		}
	}
	return nil
}

// followPower keeps to one question until it is answered, so that restless sensors cannot fill
// the queue. Meanwhile the node's last profile serves.
func (s *Scorer) followPower(now time.Time, site *site, fullLoad float64) {
	last, _ := site.forecast.get(now)
	q := last.awaited
	if q == nil {
		q = site.powerQuestion(now, fullLoad)
	}
	if q == nil {
		return
	}
	p, err := s.watts.profile(now, *q)
	next := forecast{profile: p, err: err}
	if errors.Is(err, errNotSampled) {
		next.profile = last.profile
		next.awaited = q
	}
	site.forecast.set(next, forever)
}

// powerQuestion is nil while an input is missing. The sensors are rounded, so that noise needs no new samples.
func (site *site) powerQuestion(now time.Time, fullLoad float64) *question {
	if site.lacks(now) != "" {
		return nil
	}
	inlet, _ := site.inlet.get(now)
	pressure, _ := site.pressure.get(now)
	endpoint, _ := site.power.get(now)
	model, err := callable(endpoint, source.PowerConsumptionModel, "")
	if err != nil {
		return nil // the URL has passed its check, so it cannot be
	}
	return &question{model: model, fullLoad: fullLoad, inlet: math.Round(inlet*2) / 2, pressure: twoDigits(pressure)}
}

// lacks returns the first input of the node's power model that is not fresh, or nothing.
func (site *site) lacks(now time.Time) gap {
	_, hasInlet := site.inlet.get(now)
	_, hasPressure := site.pressure.get(now)
	_, hasModel := site.power.get(now)
	switch {
	case site.config.Problem != "":
		return badConfig
	case !hasInlet || !hasPressure:
		return noSensor
	case !hasModel:
		return noEndpoint
	default:
		return ""
	}
}

// twoDigits rounds to two significant digits, and to no less than a hundredth.
func twoDigits(x float64) float64 {
	scale := math.Pow(10, min(2, 1-math.Floor(math.Log10(math.Abs(x)))))
	return math.Round(x*scale) / scale
}

// callable completes a model's URL. It fails if the application's name cannot be part of that.
func callable(e nodeconfig.Endpoint, kind source.ModelKind, app string) (nodeconfig.Endpoint, error) {
	if e.Type == nodeconfig.Fake {
		return e, nil
	}
	url, err := kind.URL(e.URL, app)
	e.URL = url
	return e, err
}
