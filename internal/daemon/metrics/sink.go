package metrics

import "github.com/corral-nri/corral/internal/base/scrape"

// prefix begins the name of each of corral's own metrics.
const prefix = "corral_"

// A sink takes the daemon's samples in the units of its report.
type sink struct{ scrape.Page }

func (s sink) gauge(name, help string, value int, labels ...string) {
	s.Gauge(prefix+name, help, float64(value), labels...)
}

func (s sink) cpus(name, help string, milliCPU int64, labels ...string) {
	s.Gauge(prefix+name, help, float64(milliCPU)/1000, labels...)
}

func (s sink) counter(name, help string, value uint64, labels ...string) {
	s.Counter(prefix+name, help, float64(value), labels...)
}
