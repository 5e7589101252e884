package locality

// These were chosen on the first half of the benchmark's trace, which its flag -tuning replays.

// Shares of a span's or a domain's time that are in use.
const (
	fullShare    = 0.95 // from which threads must be waiting
	crowdedShare = 0.9  // from which a pod leaves, and no other comes
	roomyShare   = 0.8  // up to which a pod is narrowed or moved onto it
)

// Shares of a pod's time in which it waits for a CPU. Between them, the use of its span decides.
const (
	longWait  = 0.1
	shortWait = 0.01
)

const (
	// headroom is the size of a span over the pod's peak use.
	headroom = 1.25
	// peakDecay is what a step leaves of a peak, which so halves in 23 steps.
	peakDecay = 0.97
	// meanWeight is the weight of a sample in the mean.
	meanWeight = 0.05
	// growth is the idle time that a widening looks for, over the pod's use.
	growth = 2
)

// Numbers of steps.
const (
	blindSteps     = 3  // without a measurement, until a pod is wide
	calmSteps      = 10 // after a start, a resize or a widening, and between two tries to narrow
	crowdedSteps   = 3  // on a crowded span, until a pod moves within its NUMA node
	leaveNodeSteps = 30 // and until it moves to another
	regretSteps    = 2  // after a narrowing, within which a widening shows that it was wrong
)

// mostRegrets bounds how often wrong narrowings in a row double calmSteps.
const mostRegrets = 5
