// Package curve estimates a machine's watts from the use of its CPUs.
package curve

import "math"

const (
	steps    = 10
	maxWatts = 1e6 // more is a broken reading

	// The static curve's watts for each CPU.
	staticIdle = 1.0
	staticFull = 4.0
)

// GuessPerCPU is the watts that one busy CPU adds on the static curve.
const GuessPerCPU = staticFull - staticIdle

// A Curve is a machine's power at each load.
type Curve struct {
	// Points are the watts at 0%, 10% and so on up to 100%.
	Points [steps + 1]float64 `json:"watts"`
	// Error is the mean absolute error in watts on the last HeldOut readings,
	// each predicted before it was fitted. A static curve has neither.
	Error   float64 `json:"error,omitempty"`
	HeldOut int     `json:"heldOut,omitempty"`
}

// Static is the default: a line from 1 W for each CPU when idle to 4 W at full load.
func Static(cpus int) Curve {
	var c Curve
	for i := range c.Points {
		c.Points[i] = round(float64(cpus) * (staticIdle + (staticFull-staticIdle)*float64(i)/steps))
	}
	return c
}

// Watts is the power at a utilisation from 0 to 1. It is finite and never
// falls as the load rises, whatever the Curve was decoded from.
func (c Curve) Watts(utilisation float64) float64 {
	at := clamp(utilisation, 1) * steps
	i := min(int(at), steps-1)
	low := 0.0
	for _, watts := range c.Points[:i+1] {
		low = max(low, clamp(watts, maxWatts))
	}
	high := max(low, clamp(c.Points[i+1], maxWatts))
	return min(high, low+(high-low)*(at-float64(i)))
}

// clamp keeps x between 0 and limit; NaN gives 0.
func clamp(x, limit float64) float64 {
	if x > 0 {
		return min(x, limit)
	}
	return 0
}

func round(watts float64) float64 { return math.Round(clamp(watts, maxWatts)*10) / 10 }
