// Package locality keeps each pod of a shared pool on a few L3 caches or NUMA nodes, which follow its demand.
// A cpuset is a hard limit, so every doubt is settled by a wider span.
package locality

import (
	"time"

	"github.com/corral-nri/corral/internal/base/bitset"
)

// Period is the time between two steps.
const Period = time.Second

// A Pod is what the policy knows of a pod in a pool with locality.
type Pod struct {
	UID  string
	Grid *Grid
	// Allowed is the pool's present CPUs, within the pod's hard conditions.
	Allowed bitset.Set
	// Near has the CPUs that are local to its devices or its bound memory, which it prefers.
	Near bitset.Set
	// Request and Limit are in thousandths of a CPU. A limit of 0 means none.
	// The limit never caps a span, since a burst can exceed it.
	Request, Limit int64
}

// A Sample is what was measured in one period. The zero value says that nothing could be.
type Sample struct {
	// Busy is by CPU, from 0 to 1.
	Busy map[int]float64
	// Filled has the CPUs where batch work takes the idle time, so that Busy says nothing of the room on them.
	Filled bitset.Set
	// Use is by pod, in thousandths of a CPU. It lacks the pods that were not read.
	Use map[string]int64
	// Waiting is by pod: the share of the time, from 0 to 1, in which some thread waited for a CPU.
	// It lacks the pods for which the kernel does not say, as without PSI.
	Waiting map[string]float64
}

// State is all that the policy remembers. The zero value is the start.
type State struct {
	Spans  map[string]Span // by pod
	Counts Counts
}

// Counts are what Step has done and seen since the start.
type Counts struct {
	Widened, Narrowed int64
	// MovedInNode and MovedAcrossNodes count the pods that left a crowded domain for another.
	MovedInNode, MovedAcrossNodes int64
	// Waited sums the time in which pods waited for a CPU, as far as the kernel says.
	Waited time.Duration
}

func inCPUs(milliCPU int64) float64 { return float64(milliCPU) / 1000 }
