package target

// A Knob is a number that a cgroup has beside its cpuset. Knobs are written in the order of their names.
type Knob string

// The knobs. Times are in microseconds, and sizes in bytes.
const (
	KnobBurst      Knob = "burst"
	KnobIdle       Knob = "idle"
	KnobMemoryHigh Knob = "memoryHigh"
	KnobMemoryLow  Knob = "memoryLow"
	KnobMemoryMax  Knob = "memoryMax"
	KnobMemoryMin  Knob = "memoryMin"
	KnobOOMGroup   Knob = "oomGroup"
	KnobQuota      Knob = "quota"
	KnobShares     Knob = "shares"
	// KnobTimeSlice has no file. It makes the cgroup's threads SCHED_BATCH, with that slice; 0 undoes that.
	KnobTimeSlice Knob = "timeSlice"
)

// BatchTimeSlice is the longest that the kernel allows. A thread that wakes with a shorter one may preempt its owner.
const BatchTimeSlice = 100_000

// The values that are no amount.
const (
	Unlimited = -1
	Untouched = -2 // the knob is not written, and only has a Rest
	AsFound   = -3 // as a Rest: the value that the knob had before corral first wrote it
)

// A Setting is a knob's value, and the one to leave once corral no longer sets it.
type Setting struct {
	Knob        Knob
	Value, Rest int64
}

// Knobs has each knob at most once.
type Knobs []Setting

// Get returns a knob's value, or 0.
func (s Knobs) Get(knob Knob) (value int64, set bool) {
	for _, setting := range s {
		if setting.Knob == knob {
			return setting.Value, true
		}
	}
	return 0, false
}
