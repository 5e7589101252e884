package render

import (
	"io"
	"strings"
	"testing"
	"time"

	"github.com/corral-nri/corral/internal/base/bitset"
	"github.com/corral-nri/corral/internal/noise"
)

func noiseOf(r noise.Report) drawing {
	return func(w io.Writer, s Style) error { return Noise(w, r, s) }
}

// noisyPod spins on two CPUs with `irqs: away`, and no other tuning. The manual shows it.
func noisyPod() noise.Report {
	const kernel, worker, bound = 0x200000, 0x20, 0x4000000
	const µs = time.Microsecond
	cpus := bitset.Of(2, 3)
	before := noise.Sample{Threads: map[int]*noise.Thread{}}
	after := noise.Sample{Threads: map[int]*noise.Thread{}}
	add := func(tid int, name string, flags uint64, cgroups string, from, to int, work noise.Work) {
		thread := noise.Thread{PID: tid, Process: name, Cgroups: cgroups, Allowed: bitset.Of(to), Moves: new(uint64)}
		thread.Stat = noise.Stat{Name: name, Flags: flags, CPU: from}
		before.Threads[tid] = new(thread)
		thread.CPU = to
		thread.Work = work
		after.Threads[tid] = &thread
	}
	add(5120, "engine", 0, "0::/c0ffee", 2, 2, noise.Work{Ran: 19_700_000 * µs, Waited: 291_000 * µs, Runs: 480})
	add(912, "backup", 0, "0::/system.slice/backup.service", 3, 3, noise.Work{Ran: 212_000 * µs, Runs: 340})
	add(77, "kworker/u64:1", kernel|worker|bound, "", 0, 2, noise.Work{Ran: 1400 * µs, Runs: 9})
	add(31, "kworker/2:1", kernel|worker|bound, "", 2, 2, noise.Work{Ran: 96 * µs, Runs: 10})
	tally := noise.NewTally(cpus, before)
	for range 100 {
		tally.Add(after)
	}

	start := noise.CPUCounters{Times: noise.CPUTimes{Online: cpus}, Runs: new(uint64)}
	end := noise.CPUCounters{At: start.At.Add(10 * time.Second), Times: start.Times, Runs: new(uint64(951))}
	end.Interrupts = noise.Table{
		"LOC": {Name: "Local timer interrupts", Counts: map[int]uint32{2: 2500, 3: 2500}},
		"58":  {Name: "PCI-MSI 3-edge nvme0q3", Counts: map[int]uint32{3: 120}},
	}
	end.Softirqs = noise.Table{"RCU": {Counts: map[int]uint32{2: 61, 3: 90}}}
	subject := noise.Subject{Namespace: "default", Pod: "trader", Containers: []string{"engine"}, Pinned: true, CPUs: cpus}
	engine := noise.Container{Owner: noise.Owner{Namespace: "default", Pod: "trader", Container: "engine"}, ID: "c0ffee"}
	watch := noise.Watch{Start: start, End: end, Threads: tally}
	return noise.Attribute(watch, subject, []noise.Container{engine}, noise.Settings{IRQsAway: cpus})
}

func TestNoiseKeepsNamesAsText(t *testing.T) {
	const name = "a\x1b[2J\nb\xff"
	report := noise.Report{
		Duration:   time.Second,
		Threads:    []noise.Intruder{{TID: 8, PID: 7, Name: name, Process: name, Kind: noise.User, MaybeRuns: 2}},
		Interrupts: []noise.Interrupt{{ID: name, Name: name, Count: 1}},
	}
	draw := noiseOf(report)
	text := draw.text(t, Style{})
	if strings.Contains(text, "\x1b") || strings.Contains(text, "\nb") {
		t.Errorf("a name steers the terminal in %q", text)
	}
	checkSays(t, text, `a\x1b[2J b`)
	checkSays(t, text, "[7]")
	checkSays(t, text, "0 +2?")
	checkSays(t, text, "No tick was seen")
	checkWidth(t, draw.text(t, Style{Width: minWidth}), minWidth)
}

func TestNoiseNumbersRemediesThatShareAName(t *testing.T) {
	set := func(note string) noise.Remedy { return noise.Remedy{Boot: "nohz_full", AlreadySet: true, Note: note} }
	report := noise.Report{
		Duration: time.Second,
		Threads:  []noise.Intruder{{Name: "kworker", Remedy: noise.Remedy{Note: "Bound."}}},
		Tick:     &noise.Interrupt{ID: "LOC", Remedy: set("Quota.")},
		Interrupts: []noise.Interrupt{
			{ID: "CAL", Remedy: noise.Remedy{Note: "Calls."}},
			{ID: "RES", Remedy: noise.Remedy{Note: "Calls."}},
		},
		Softirqs: []noise.Interrupt{{ID: "TIMER", Remedy: set("Timers.")}},
	}
	text := strings.Join(strings.Fields(noiseOf(report).text(t, Style{})), " ")
	for _, want := range []string{
		"0s none (1)", "CAL 0 0.0 none (2)", "RES 0 0.0 none (2)", "TIMER 0 0.0 nohz_full is set (2)",
		"none (1) Bound.", "none (2) Calls.", "nohz_full is set (1) Quota.", "nohz_full is set (2) Timers.",
	} {
		checkSays(t, text, want)
	}
}
