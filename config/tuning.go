package config

import "time"

// Tuning is what is changed on the host for a container's exclusive CPUs, and how its threads are scheduled.
type Tuning struct {
	Isolate bool
	// Unbalanced is `balance: false`. Isolate is set with it.
	Unbalanced     bool
	IRQsAway       bool
	KernelWorkAway bool
	MaxWakeLatency *time.Duration
	Governor       string
	RDTClass       string
	Scheduler      Scheduler
	// Required is requireTuning: a container that cannot have all of this does not start.
	Required bool
}

// Scheduler is the scheduling policy of a container's threads. The zero value leaves it to the runtime.
type Scheduler struct {
	Policy   SchedulerPolicy
	Priority int // from 1 to 99 for a real-time policy, and 0 for any other
}

// SchedulerPolicy is one of the kernel's scheduling policies.
type SchedulerPolicy string

// The policies.
const (
	PolicyOther SchedulerPolicy = "other"
	PolicyBatch SchedulerPolicy = "batch"
	PolicyIdle  SchedulerPolicy = "idle"
	PolicyFIFO  SchedulerPolicy = "fifo"
	PolicyRR    SchedulerPolicy = "rr"
)

// RealTime reports whether a thread of this policy runs ahead of all ordinary ones.
func (p SchedulerPolicy) RealTime() bool { return p == PolicyFIFO || p == PolicyRR }

// TuningKeys is a set of the tuning keys.
type TuningKeys uint16

// The members.
const (
	KeyIsolate TuningKeys = 1 << iota
	KeyBalance
	KeyIRQs
	KeyKernelWork
	KeyMaxWakeLatency
	KeyGovernor
	KeyRDTClass
	KeyScheduler
	KeyRequireTuning
)

// TuningOptions are the tuning keys that a pod or a rule gives, to be laid over a pool's.
type TuningOptions struct {
	Keys   TuningKeys
	Values Tuning // of those keys
}
