package scrape

import (
	"slices"
	"strconv"
	"sync"
	"time"
)

// bounds are the buckets' upper ones, in seconds.
var bounds = [...]float64{.00005, .0002, .001, .005, .02, .1, .5, 1, 2}

// A Histogram counts durations. Its zero value is ready, and goroutines may share it.
type Histogram struct {
	mu     sync.Mutex
	within [len(bounds)]uint64 // how many took no longer than each bound
	count  uint64
	sum    float64
}

// Observe counts one duration.
func (h *Histogram) Observe(took time.Duration) {
	h.mu.Lock()
	defer h.mu.Unlock()
	seconds := took.Seconds()
	for i, bound := range bounds {
		if seconds <= bound {
			h.within[i]++
		}
	}
	h.count++
	h.sum += seconds
}

// Histogram adds the buckets, the sum and the count of h.
func (p Page) Histogram(name, help string, h *Histogram, labels ...string) {
	h.mu.Lock()
	defer h.mu.Unlock()
	f := p.family(histogramKind, name, help)
	addBucket := func(bound string, count uint64) {
		f.add(name+"_bucket", float64(count), append(slices.Clip(labels), "le", bound)...)
	}
	for i, bound := range bounds {
		addBucket(strconv.FormatFloat(bound, 'g', -1, 64), h.within[i])
	}
	addBucket("+Inf", h.count)
	f.add(name+"_sum", h.sum, labels...)
	f.add(name+"_count", float64(h.count), labels...)
}
