package observer

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// Source is a kind of work that takes a CPU from a pod.
type Source string

// The sources.
const (
	Process      Source = "process"
	KernelThread Source = "movable kernel thread"
	Workqueue    Source = "unbound workqueue"
	Interrupt    Source = "device interrupt"
	Receive      Source = "network softirq"
	PerCPUThread Source = "per-CPU kernel thread"
	Softirq      Source = "other softirq"
	Timer        Source = "timer interrupt"
)

// Movable are the sources that can be kept from a CPU without a reboot, and PerCPU are the rest.
var (
	Movable = []Source{Process, KernelThread, Workqueue, Interrupt, Receive}
	PerCPU  = []Source{PerCPUThread, Softirq, Timer}
)

// Intruder is one thread, interrupt or softirq.
type Intruder struct {
	Source Source
	Name   string
	// ID is a thread's ID or an interrupt's number.
	ID string
}

// Intrusions is what a trace shows.
type Intrusions struct {
	// Runs says how often each intruder got one of the CPUs.
	Runs map[Intruder]int
	// Preemptions says how often a thread of the pod had to give way to another's.
	Preemptions int
	// OwnTimers counts the timer interrupts that found the pod running. With none, the trace has missed the pod.
	OwnTimers int
}

// ByName adds up the runs of one source's intruders.
func (in Intrusions) ByName(source Source) map[string]int {
	runs := map[string]int{}
	for intruder, count := range in.Runs {
		if intruder.Source == source {
			runs[intruder.Name] += count
		}
	}
	return runs
}

// threads tells threads apart by their IDs.
type threads struct{ own, kernel []string }

const idleThread = "0"

var (
	entriesLine = regexp.MustCompile(`entries-in-buffer/entries-written: (\d+)/(\d+)`)
	switchLine  = regexp.MustCompile(`prev_pid=(\d+) .* prev_state=(\S+) ==> next_comm=(.*) next_pid=(\d+)`)
	irqLine     = regexp.MustCompile(`irq_handler_entry: irq=(\d+) name=(.*)`)
	timerLine   = regexp.MustCompile(`-(\d+) +\[\d+\] .* local_timer_entry:`)

	// The kernel ends the name of a thread that belongs to one CPU with that CPU's number.
	// The rescuer of mm_percpu_wq has none, since it visits whichever CPU needs it.
	perCPUName = regexp.MustCompile(`^(ksoftirqd|migration|cpuhp|idle_inject|kworker)/\d|^kworker/R-mm_pe`)
)

// countIntrusions reads tracefs's file `trace`.
func countIntrusions(trace string, known threads) (Intrusions, error) {
	entries := entriesLine.FindStringSubmatch(trace)
	if entries == nil || entries[1] != entries[2] {
		return Intrusions{}, fmt.Errorf("the trace is not whole: %q", entries)
	}
	in := Intrusions{Runs: map[Intruder]int{}}
	softirqs := softirqsByCPU{}
	for line := range strings.Lines(trace) {
		in.add(line, known)
		softirq, began := softirqs.follow(line)
		if began {
			in.Runs[softirq]++
		}
	}
	return in, nil
}

func (in *Intrusions) add(line string, known threads) {
	if match := switchLine.FindStringSubmatch(line); match != nil {
		in.addSwitch(threadSwitch{from: match[1], state: match[2], name: match[3], to: match[4]}, known)
	}
	if match := irqLine.FindStringSubmatch(line); match != nil {
		in.Runs[Intruder{Source: Interrupt, Name: match[2], ID: match[1]}]++
	}
	if match := timerLine.FindStringSubmatch(line); match != nil {
		in.Runs[Intruder{Source: Timer, Name: "LOC"}]++
		if slices.Contains(known.own, match[1]) {
			in.OwnTimers++
		}
	}
}

// threadSwitch has the ID and state of the thread that leaves a CPU, and the ID and name of the one that gets it.
type threadSwitch struct{ from, state, to, name string }

func (in *Intrusions) addSwitch(s threadSwitch, known threads) {
	if s.to == idleThread || slices.Contains(known.own, s.to) {
		return
	}
	in.Runs[Intruder{Source: known.source(s.name, s.to), Name: s.name, ID: s.to}]++
	if slices.Contains(known.own, s.from) && strings.HasPrefix(s.state, "R") {
		in.Preemptions++
	}
}

func (t threads) source(name, id string) Source {
	switch {
	case perCPUName.MatchString(name):
		return PerCPUThread
	case strings.HasPrefix(name, "kworker/"):
		return Workqueue
	case slices.Contains(t.kernel, id):
		return KernelThread
	}
	return Process
}
