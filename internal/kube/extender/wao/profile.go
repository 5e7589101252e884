package wao

import "slices"

const sampleCount = 25

// sampleLoads are the utilisations at which a model is sampled, from 0 to 1.
// They crowd near idle, where power bends most.
var sampleLoads = func() (loads [sampleCount]float64) {
	for i := range loads {
		t := float64(i) / (sampleCount - 1)
		loads[i] = t * t * (2 - t)
	}
	return loads
}()

// A profile stands in for a model. Its samples are joined by cubics: a small pod's cost is
// the model's slope, which straight lines would get wrong by several percent.
type profile struct{ values, slopes [sampleCount]float64 }

// profileOf takes a model's predictions at sampleLoads.
func profileOf(values [sampleCount]float64) *profile {
	p := &profile{values: values}
	for i := range p.slopes {
		p.slopes[i] = p.slope(i)
	}
	return p
}

func (p *profile) secant(from int) float64 {
	return (p.values[from+1] - p.values[from]) / (sampleLoads[from+1] - sampleLoads[from])
}

// slope is that of the parabola through a sample and its neighbours. It is limited so that
// no cubic overshoots its samples, as it would beside the step of a decision tree.
func (p *profile) slope(i int) float64 {
	first := min(max(i-1, 0), sampleCount-3)
	x := sampleLoads[first : first+3]
	bend := (p.secant(first+1) - p.secant(first)) / (x[2] - x[0])
	slope := p.secant(first) + bend*(2*sampleLoads[i]-x[0]-x[1])
	for _, side := range []int{max(i-1, 0), min(i, sampleCount-2)} {
		limit := 3 * p.secant(side)
		slope = min(max(slope, min(0, limit)), max(0, limit))
	}
	return slope
}

// at is the prediction for a utilisation from 0 to 1.
func (p *profile) at(utilisation float64) float64 {
	next, _ := slices.BinarySearch(sampleLoads[:], utilisation)
	i := min(max(next-1, 0), sampleCount-2)
	width := sampleLoads[i+1] - sampleLoads[i]
	t := (utilisation - sampleLoads[i]) / width
	secant := p.secant(i)
	bulge := (1 - t) * ((1-t)*(p.slopes[i]-secant) - t*(p.slopes[i+1]-secant))
	return p.values[i] + width*t*(secant+bulge)
}
