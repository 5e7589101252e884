package scrape

import (
	"slices"
	"sync"
)

// Counters counts events by their labels, which are names and values in turn. Each set of labels is kept for good,
// so their values must come from a short, fixed list. Its zero value is ready, and goroutines may share it.
type Counters struct {
	mu     sync.Mutex
	series []series
}

type series struct {
	labels []string
	count  uint64
}

// Add counts n events. Adding 0 at the start lets Prometheus' increase() see the first one.
func (c *Counters) Add(n uint64, labels ...string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for i := range c.series {
		if slices.Equal(c.series[i].labels, labels) {
			c.series[i].count += n
			return
		}
	}
	c.series = append(c.series, series{labels: slices.Clone(labels), count: n})
}

// Counters adds a sample for each set of labels that c has seen.
func (p Page) Counters(name, help string, c *Counters) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, s := range c.series {
		p.Counter(name, help, float64(s.count), s.labels...)
	}
}
