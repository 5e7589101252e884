package noise

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/corral-nri/corral/internal/base/bitset"
)

// remoteTick is how often another CPU brings the time of a thread on a tickless one up to date.
const remoteTick = time.Second

// Watch is all that was read of the watched CPUs.
type Watch struct {
	// These are read after the first sample and before the last, so they have nothing that the samples came too late for.
	Start, End CPUCounters
	Threads    *Tally
}

// Attribute says who had the subject's CPUs during a watch. The containers are all of the node's.
func Attribute(watch Watch, subject Subject, containers []Container, settings Settings) Report {
	r := Report{Subject: subject, Duration: watch.End.At.Sub(watch.Start.At), Samples: watch.Threads.samples}
	advice := adviser{Settings: settings, pinned: subject.Pinned}
	runs := r.addThreads(watch.Threads, newOwners(containers), advice)
	r.addInterrupts(watch, advice)
	if !watch.Threads.last.hasKernelThreads() {
		r.Limits = append(r.Limits, "This /proc shows no kernel threads, so it is a container's, or hides processes, "+
			"or the kernel lacks CONFIG_SCHED_INFO. The time of the threads that it does not show is unattributed.")
	}
	if offline := subject.Watched().Minus(watch.online()); !offline.Empty() {
		r.Limits = append(r.Limits, fmt.Sprintf("The time cannot be divided, since these CPUs were offline: %s.", offline))
		return r
	}
	r.addRemainder(watch, runs, settings.Boot.Tickless)
	return r
}

func (w Watch) online() bitset.Set { return w.Start.Times.Online.And(w.End.Times.Online) }

func (s Sample) hasKernelThreads() bool {
	for _, thread := range s.Threads {
		if thread.kind() != User {
			return true
		}
	}
	return false
}

// addThreads returns the runs that it could attribute.
func (r *Report) addThreads(tally *Tally, known owners, advice adviser) (runs uint64) {
	r.Threads = []Intruder{}
	for id, v := range tally.visits {
		runs += v.certain.Runs
		owner := known.of(v.thread.Cgroups)
		if r.has(owner) {
			r.Time.Pod += v.certain.Ran
			r.PodWaited += v.certain.Waited
			continue
		}
		r.Time.Others += v.certain.Ran
		intruder := v.intruder(id.tid, owner)
		intruder.Remedy = advice.forThread(intruder)
		r.Threads = append(r.Threads, intruder)
	}
	slices.SortFunc(r.Threads, func(a, b Intruder) int {
		return cmp.Or(cmp.Compare(b.Ran, a.Ran), cmp.Compare(b.MaybeRan, a.MaybeRan), cmp.Compare(a.TID, b.TID))
	})
	return runs
}

func (v *visits) intruder(tid int, owner Owner) Intruder {
	intruder := Intruder{
		TID:       tid,
		PID:       v.thread.PID,
		Name:      v.thread.Name,
		Kind:      v.thread.kind(),
		Owner:     owner,
		CPUs:      v.cpus,
		Runs:      v.certain.Runs,
		Ran:       v.certain.Ran,
		MaybeRuns: v.maybe.Runs,
		MaybeRan:  v.maybe.Ran,
	}
	if intruder.Kind == User {
		intruder.Process = v.thread.Process
	}
	return intruder
}

func (r *Report) addInterrupts(watch Watch, advice adviser) {
	r.Interrupts = watch.End.Interrupts.since(watch.Start.Interrupts, watch.online())
	if at := slices.IndexFunc(r.Interrupts, Interrupt.isTick); at >= 0 {
		tick := r.Interrupts[at]
		tick.Remedy = advice.forTick(tick)
		r.Tick = &tick
		r.Interrupts = slices.Delete(r.Interrupts, at, at+1)
	}
	for i, interrupt := range r.Interrupts {
		r.Interrupts[i].Remedy = advice.forInterrupt(interrupt)
	}
	r.Softirqs = watch.End.Softirqs.since(watch.Start.Softirqs, watch.online())
	for i, softirq := range r.Softirqs {
		r.Softirqs[i].Remedy = advice.forSoftirq(softirq)
	}
}

// addRemainder finds the time and the runs that the CPUs have counted, and no thread accounts for.
func (r *Report) addRemainder(watch Watch, attributedRuns uint64, tickless bitset.Set) {
	cpus := time.Duration(r.Watched().Len())
	t := &r.Time
	t.Total = cpus * r.Duration
	t.Idle = max(0, watch.End.Times.Idle-watch.Start.Times.Idle)
	t.Stolen = max(0, watch.End.Times.Stolen-watch.Start.Times.Stolen)
	t.Unattributed = max(0, t.Total-t.Pod-t.Others-t.Idle-t.Stolen)
	// Idle and stolen time come in clock ticks, and a running thread's time is as old as the last tick.
	t.Margin = cpus * (3*clockTick + watch.Threads.firstTook + watch.Threads.last.Took)
	t.Margin += time.Duration(r.Watched().And(tickless).Len()) * remoteTick

	if watch.Start.Runs == nil || watch.End.Runs == nil {
		r.Limits = append(r.Limits, "There is no /proc/schedstat, so the runs of short-lived threads are not counted.")
		return
	}
	runs := *watch.End.Runs - *watch.Start.Runs
	r.UnattributedRuns = new(runs - min(runs, attributedRuns))
}
