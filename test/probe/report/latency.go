package report

import "time"

// Latency says how a server did. A request's time counts from its intended arrival.
type Latency struct {
	Requests []time.Duration `json:"requests"`
	// Work is the CPU time that the requests took together.
	Work time.Duration `json:"work"`
}
