package config

import (
	"cmp"
	"fmt"
	"iter"
	"math"
	"math/bits"
	"strings"
	"time"
)

// Tuning is what is changed on the host for a container's exclusive CPUs, and how its threads are scheduled.
type Tuning struct {
	Isolate bool
	// Unbalanced is `balance: false`. Isolate is set with it.
	Unbalanced bool
	IRQsAway   bool
	// Housekeeping leaves the interrupts on the lowest core, despite IRQsAway. Only a dialect sets it.
	Housekeeping   bool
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

// CPUKeys are those that act on CPUs, and so on all the containers that share them.
const CPUKeys = KeyIsolate | KeyBalance | KeyIRQs | KeyKernelWork | KeyMaxWakeLatency | KeyGovernor

// TuningOptions are the tuning keys that a pod or a rule gives, to be laid over a pool's.
type TuningOptions struct {
	Keys   TuningKeys
	Values Tuning // of those keys
}

// tuningKeys has the keys' names, in the order of their bits.
var tuningKeys = []string{
	"isolate", "balance", "irqs", "kernelWork", "maxWakeLatency", "governor", "rdtClass", "scheduler", "requireTuning",
}

// All yields each member as a set of its own.
func (k TuningKeys) All() iter.Seq[TuningKeys] {
	return func(yield func(TuningKeys) bool) {
		for bit := range tuningKeys {
			key := TuningKeys(1) << bit
			if k&key != 0 && !yield(key) {
				return
			}
		}
	}
}

// String lists the keys as a pool file spells them.
func (k TuningKeys) String() string {
	var names []string
	for key := range k.All() {
		names = append(names, tuningKeys[bits.TrailingZeros16(uint16(key))])
	}
	return strings.Join(names, ", ")
}

// With returns t with the values of some options in place of its own.
func (t Tuning) With(options TuningOptions) Tuning {
	from := &options.Values
	for key := range options.Keys.All() {
		switch key {
		case KeyIsolate:
			t.Isolate = from.Isolate
		case KeyBalance:
			t.Unbalanced = from.Unbalanced
		case KeyIRQs:
			t.IRQsAway = from.IRQsAway
			t.Housekeeping = from.Housekeeping
		case KeyKernelWork:
			t.KernelWorkAway = from.KernelWorkAway
		case KeyMaxWakeLatency:
			t.MaxWakeLatency = from.MaxWakeLatency
		case KeyGovernor:
			t.Governor = from.Governor
		case KeyRDTClass:
			t.RDTClass = from.RDTClass
		case KeyScheduler:
			t.Scheduler = from.Scheduler
		case KeyRequireTuning:
			t.Required = from.Required
		}
	}
	t.Isolate = t.Isolate || t.Unbalanced
	return t
}

// Differences returns the keys for which two tunings have different values.
func (t Tuning) Differences(other Tuning) TuningKeys {
	var keys TuningKeys
	add := func(key TuningKeys, differs bool) {
		if differs {
			keys |= key
		}
	}
	add(KeyIsolate, t.Isolate != other.Isolate)
	add(KeyBalance, t.Unbalanced != other.Unbalanced)
	add(KeyIRQs, t.IRQsAway != other.IRQsAway || t.Housekeeping != other.Housekeeping)
	add(KeyKernelWork, t.KernelWorkAway != other.KernelWorkAway)
	add(KeyMaxWakeLatency, t.wakeLimit() != other.wakeLimit())
	add(KeyGovernor, t.Governor != other.Governor)
	add(KeyRDTClass, t.RDTClass != other.RDTClass)
	add(KeyScheduler, t.Scheduler != other.Scheduler)
	add(KeyRequireTuning, t.Required != other.Required)
	return keys
}

// Changes returns the keys that change something on the host or in the container.
func (t Tuning) Changes() TuningKeys { return t.Differences(Tuning{}) &^ KeyRequireTuning }

// String writes the keys that are set as a YAML map, as in an annotation.
func (t Tuning) String() string {
	var fields []string
	for key := range t.Differences(Tuning{}).All() {
		fields = append(fields, key.String()+": "+t.valueOf(key))
	}
	return "{" + strings.Join(fields, ", ") + "}"
}

// valueOf needs a key that is set.
func (t Tuning) valueOf(key TuningKeys) string {
	switch key {
	case KeyBalance:
		return "false"
	case KeyIRQs, KeyKernelWork:
		return "away"
	case KeyMaxWakeLatency:
		return fmt.Sprintf("%dus", t.MaxWakeLatency.Microseconds())
	case KeyGovernor:
		return t.Governor
	case KeyRDTClass:
		return t.RDTClass
	case KeyScheduler:
		if t.Scheduler.Policy.RealTime() {
			return fmt.Sprintf("{policy: %s, priority: %d}", t.Scheduler.Policy, t.Scheduler.Priority)
		}
		return fmt.Sprintf("{policy: %s}", t.Scheduler.Policy)
	}
	return "true"
}

// wakeLimit returns MaxWakeLatency, or the longest duration if there is none.
func (t Tuning) wakeLimit() time.Duration {
	if t.MaxWakeLatency == nil {
		return math.MaxInt64
	}
	return *t.MaxWakeLatency
}

// Quietest returns t with the quieter of its own and another's value for each of the CPUKeys.
// Governors have no order, so it keeps its own if it has one.
func (t Tuning) Quietest(other Tuning) Tuning {
	t.Isolate = t.Isolate || other.Isolate
	t.Unbalanced = t.Unbalanced || other.Unbalanced
	if other.IRQsAway {
		t.Housekeeping = other.Housekeeping && (t.Housekeeping || !t.IRQsAway)
		t.IRQsAway = true
	}
	t.KernelWorkAway = t.KernelWorkAway || other.KernelWorkAway
	if other.wakeLimit() < t.wakeLimit() {
		t.MaxWakeLatency = other.MaxWakeLatency
	}
	t.Governor = cmp.Or(t.Governor, other.Governor)
	return t
}
