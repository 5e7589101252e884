package config

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/corral-nri/corral/internal/base/suggest"
	"github.com/corral-nri/corral/internal/base/yamldoc"
)

// highestPriority is the kernel's, for a real-time policy.
const highestPriority = 99

// readTuning reads the tuning keys of a pool, a rule's use or an annotation.
func readTuning(fields map[string]yamldoc.Value) TuningOptions {
	values := Tuning{
		Isolate:        fields["isolate"].Bool(),
		Unbalanced:     fields["balance"].Present() && !fields["balance"].Bool(),
		IRQsAway:       readChoice(fields["irqs"], "stay", "away") == "away",
		KernelWorkAway: readChoice(fields["kernelWork"], "stay", "away") == "away",
		MaxWakeLatency: readLatency(fields["maxWakeLatency"]),
		Governor:       strings.ToLower(readName(fields["governor"])),
		RDTClass:       readName(fields["rdtClass"]),
		Scheduler:      readScheduler(fields["scheduler"]),
		Required:       fields["requireTuning"].Bool(),
	}
	var keys TuningKeys
	for bit, name := range tuningKeys {
		if fields[name].Present() {
			keys |= 1 << bit
		}
	}
	if keys&KeyIsolate != 0 && !values.Isolate {
		if values.Unbalanced {
			fields["balance"].Failf("false makes a partition, which isolate: false rules out; remove one of the two")
		}
		keys |= KeyBalance // only a partition can be unbalanced
	}
	values.Isolate = values.Isolate || values.Unbalanced
	return TuningOptions{Keys: keys, Values: values}
}

func readLatency(v yamldoc.Value) *time.Duration {
	const want = "a duration from 0 to 1s in whole microseconds, such as 10us"
	text, ok := v.Scalar(want)
	if !ok {
		return nil
	}
	latency, err := parseDuration(text)
	inRange := latency >= 0 && latency <= time.Second
	if err != nil || !inRange || latency%time.Microsecond != 0 {
		v.Failf("must be %s, not %s", want, suggest.Quote(text))
	}
	return &latency
}

func readScheduler(v yamldoc.Value) Scheduler {
	if !v.Present() {
		return Scheduler{}
	}
	if !v.IsMap() {
		v.Failf("must be a map, such as {policy: fifo, priority: 10}")
		return Scheduler{}
	}
	fields := v.Fields("policy", "priority")
	policy := readChoice(fields["policy"], PolicyOther, PolicyBatch, PolicyIdle, PolicyFIFO, PolicyRR)
	priority := fields["priority"]
	switch {
	case !fields["policy"].Present():
		v.Failf("has no policy; add policy: other, batch, idle, fifo or rr")
	case policy.RealTime() && !priority.Present():
		v.Failf("has no priority, which the policy %s needs; add one from 1 to %d", policy, highestPriority)
	case policy.RealTime():
		return Scheduler{Policy: policy, Priority: priority.Int(1, highestPriority)}
	case policy != "" && priority.Present():
		priority.Failf("is only for the policies fifo and rr; remove it")
	}
	return Scheduler{Policy: policy}
}

// checkRealTimeKeys refuses a ceiling that the pool's own scheduler is above.
func checkRealTimeKeys(pool *Pool, fields map[string]yamldoc.Value) {
	if own := pool.Tuning.Scheduler.Priority; 0 < pool.MaxPriority && pool.MaxPriority < own {
		fields["maxPriority"].Failf("is below the priority %d of the pool's own scheduler; raise it", own)
	}
}

// unusedCeilings warns of each maxPriority that neither a pod nor a rule can make use of.
func (c *Config) unusedCeilings() (problems Problems) {
	for i := range c.Pools {
		pool := &c.Pools[i]
		usesIt := func(r Rule) bool { return r.Use.Pool == pool.Name && r.Tuning.Values.Scheduler.Policy.RealTime() }
		if pool.MaxPriority == 0 || pool.AllowedTuning()&KeyScheduler != 0 || slices.ContainsFunc(c.Rules, usesIt) {
			continue
		}
		message := fmt.Sprintf("pool %q: maxPriority has no effect, as no pod may set scheduler and no rule "+
			"gives a real-time one; list scheduler in the pool's allow, or remove maxPriority", pool.Name)
		problems = append(problems, Problem{Line: pool.Line, Message: message, Warning: true})
	}
	return problems
}
