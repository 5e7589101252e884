package noise

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/corral-nri/corral/internal/base/bitset"
	"github.com/corral-nri/corral/internal/testkit/assert"
)

const ms = time.Millisecond

var (
	watched    = bitset.Of(2, 3)
	anywhere   = bitset.Of(0, 1, 2, 3)
	subject    = Subject{Namespace: "shop", Pod: "db", Containers: []string{"app"}, Pinned: true, CPUs: watched}
	containers = []Container{{Owner: Owner{Namespace: "shop", Pod: "db", Container: "app"}, ID: "c0ffee", PodUID: "1"}}
)

// reading is a thread that may run anywhere, and has run for a millisecond each time.
func reading(cpu int, moves, runs uint64) *Thread {
	return &Thread{
		Stat:    Stat{CPU: cpu},
		Work:    Work{Runs: runs, Ran: time.Duration(runs) * ms},
		Allowed: anywhere,
		Moves:   &moves,
	}
}

func (t *Thread) with(change func(*Thread)) *Thread {
	change(t)
	return t
}

func sampleAt(second int, threads map[int]*Thread) Sample {
	return Sample{Uptime: time.Duration(second) * time.Second, Threads: threads}
}

func watchOf(before, after map[int]*Thread) Watch {
	tally := NewTally(watched, sampleAt(100, before))
	tally.Add(sampleAt(101, after))
	start := CPUCounters{Times: CPUTimes{Online: watched}}
	end := start
	end.At = start.At.Add(time.Second)
	return Watch{Start: start, End: end, Threads: tally}
}

func TestWhatTwoReadingsShow(t *testing.T) {
	blind := func(t *Thread) { t.Moves = nil }
	confined := func(t *Thread) { t.Allowed = watched }
	young := func(t *Thread) { t.Started = 100500 * ms }
	for name, c := range map[string]struct {
		before, after *Thread
		want          string
	}{
		"stays":                 {reading(2, 5, 10), reading(2, 5, 14), "4 and maybe 0 on 2"},
		"sleeps":                {reading(2, 5, 10), reading(2, 5, 10), ""},
		"runs elsewhere":        {reading(0, 5, 10), reading(0, 9, 14), ""},
		"arrives":               {reading(0, 5, 10), reading(2, 6, 14), "0 and maybe 4 on 2"},
		"leaves":                {reading(3, 5, 10), reading(0, 6, 14), "0 and maybe 4 on 3"},
		"crosses":               {reading(2, 5, 10), reading(3, 6, 14), "4 and maybe 0 on 2-3"},
		"may have left":         {reading(2, 5, 10), reading(2, 7, 14), "0 and maybe 4 on 2"},
		"cannot leave":          {reading(2, 5, 10).with(confined), reading(2, 9, 14).with(confined), "4 and maybe 0 on 2"},
		"moves are uncounted":   {reading(2, 0, 10).with(blind), reading(2, 0, 14).with(blind), "0 and maybe 4 on 2"},
		"is born there":         {nil, reading(2, 0, 3).with(young), "3 and maybe 0 on 2"},
		"is pinned after birth": {nil, reading(2, 1, 3).with(young).with(confined), "0 and maybe 3 on 2"},
		"takes an old id":       {reading(2, 0, 1), reading(2, 0, 3).with(young), "3 and maybe 0 on 2"},
		"was missed before":     {nil, reading(2, 0, 9000), ""},
	} {
		r := Attribute(watchOf(map[int]*Thread{7: c.before}, map[int]*Thread{7: c.after}), subject, nil, Settings{})
		got := ""
		for _, thread := range r.Threads {
			got += fmt.Sprintf("%d and maybe %d on %s", thread.Runs, thread.MaybeRuns, thread.CPUs)
		}
		assert.Equal(t, name, got, c.want)
	}
}

func TestNeverClaimsMoreThanHappened(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	var claimed uint64
	for range 500 {
		cpu := random.IntN(4)
		var moves, runs, runsThere uint64
		tally := NewTally(watched, sampleAt(100, map[int]*Thread{7: reading(cpu, 0, 0)}))
		for second := range 5 {
			for range random.IntN(5) {
				if next := random.IntN(8); next < 4 && next != cpu {
					cpu = next
					moves++
				}
				runs++
				if watched.Has(cpu) {
					runsThere++
				}
			}
			tally.Add(sampleAt(101+second, map[int]*Thread{7: reading(cpu, moves, runs)}))
		}
		for _, thread := range Attribute(Watch{Threads: tally}, subject, nil, Settings{}).Threads {
			claimed += thread.Runs
			if thread.Runs > runsThere {
				t.Fatalf("%d runs are claimed, of %d", thread.Runs, runsThere)
			}
		}
	}
	if claimed == 0 {
		t.Error("no run was ever claimed")
	}
}

func TestTimeIsDivided(t *testing.T) {
	own := func(t *Thread) {
		t.Cgroups = "0::/kubepods/pod1/c0ffee"
		t.Waited = t.Ran / 10
	}
	kernel := func(t *Thread) { t.Flags = flagKernelThread }
	watch := watchOf(
		map[int]*Thread{1: reading(2, 0, 0), 2: reading(3, 0, 0), 3: reading(0, 0, 0)},
		map[int]*Thread{1: reading(2, 0, 900).with(own), 2: reading(3, 0, 50).with(kernel), 3: reading(3, 1, 70)})
	watch.Start.Runs = new(uint64(1000))
	watch.End.Runs = new(uint64(1962))
	watch.End.Times.Idle = 800 * ms
	watch.End.Times.Stolen = 10 * ms
	watch.End.Interrupts = Table{"LOC": {Counts: map[int]uint32{2: 250}}, "RES": {Counts: map[int]uint32{3: 4}}}

	r := Attribute(watch, subject, containers, Settings{})
	assert.Equal(t, "time", r.Time, Time{
		Total: 2000 * ms, Pod: 900 * ms, Others: 50 * ms, Idle: 800 * ms, Stolen: 10 * ms,
		Unattributed: 240 * ms, Margin: 60 * ms,
	})
	assert.Equal(t, "waited", r.PodWaited, 90*ms)
	assert.Equal(t, "unattributed runs", *r.UnattributedRuns, 12)
	assert.Equal(t, "threads", []int{len(r.Threads), r.Threads[0].TID}, []int{2, 2})
	assert.Equal(t, "the tick, and the rest", []uint64{r.Tick.Count, uint64(len(r.Interrupts))}, []uint64{250, 1})
	assert.Equal(t, "limits", r.Limits, nil)
}

func TestSaysWhatItCannotSee(t *testing.T) {
	limitsOf := func(watch Watch) error {
		return fmt.Errorf("%s", strings.Join(Attribute(watch, subject, nil, Settings{}).Limits, " "))
	}
	watch := watchOf(nil, nil)
	assert.Mentions(t, limitsOf(watch), "no kernel threads", "no /proc/schedstat")
	watch.End.Times.Online = bitset.Of(2)
	assert.Mentions(t, limitsOf(watch), "were offline: 3")
}

func TestRemediesKnowWhatIsSet(t *testing.T) {
	tuned := Settings{Isolate: watched, Unbalanced: watched, IRQsAway: watched, KernelWorkAway: watched}
	booted := tuned
	booted.Boot = Boot{Tickless: watched, NoCallbacks: watched, NoManaged: watched}
	thread := func(kind Kind, name string) func(adviser) Remedy {
		return func(a adviser) Remedy { return a.forThread(Intruder{Kind: kind, Name: name, CPUs: watched}) }
	}
	row := func(advise func(adviser, Interrupt) Remedy, id string) func(adviser) Remedy {
		return func(a adviser) Remedy { return advise(a, Interrupt{ID: id, CPUs: watched}) }
	}
	// Each has the remedy for a plain grant, a tuned one, and a tuned one on a host that is booted for it.
	for want, advise := range map[string]func(adviser) Remedy{
		"isolate: true, set, set":               thread(User, "sshd"),
		"kernelWork: away, set, set":            thread(Workqueue, "kworker/u8:0"),
		", , ":                                  thread(PerCPU, "kworker/2:1"),
		"irqs: away, isolcpus=managed_irq, set": row(adviser.forInterrupt, "41"),
		"nohz_full, nohz_full, set":             row(adviser.forTick, "LOC"),
		"rcu_nocbs, rcu_nocbs, set":             row(adviser.forSoftirq, "RCU"),
		"balance: false, nohz_full, set":        row(adviser.forSoftirq, "SCHED"),
		"irqs: away, set, set":                  row(adviser.forSoftirq, "NET_RX"),
	} {
		var got []string
		for _, settings := range []Settings{{}, tuned, booted} {
			remedy := advise(adviser{Settings: settings, pinned: true})
			if remedy.AlreadySet {
				got = append(got, "set")
			} else {
				got = append(got, remedy.Key+remedy.Boot)
			}
		}
		assert.Equal(t, "remedies", strings.Join(got, ", "), want)
	}

	neighbour := Intruder{Kind: User, Owner: Owner{Pod: "web"}, CPUs: watched}
	assert.Equal(t, "for an unpinned pod", adviser{}.forThread(neighbour).Key, "corral.nri.io/pod: exclusive")
	partly := adviser{Settings: Settings{Isolate: bitset.Of(2)}, pinned: true}
	assert.Equal(t, "set for only some CPUs", partly.forThread(neighbour).AlreadySet, false)
}

func TestOnlyTheDaemonSaysThatAKeyHasFailed(t *testing.T) {
	notes := func(a adviser) map[string]string {
		return map[string]string{
			"isolate":    a.forThread(Intruder{Kind: User, CPUs: watched}).Note,
			"kernelWork": a.forInterrupt(Interrupt{ID: "NMI", CPUs: watched}).Note,
			"irqs":       a.forInterrupt(Interrupt{ID: "41", CPUs: watched}).Note,
			"balance":    a.forSoftirq(Interrupt{ID: "SCHED", CPUs: watched}).Note,
		}
	}
	for _, failed := range []string{"none", "isolate", "kernelWork", "irqs", "balance"} {
		settings := Settings{Isolate: watched, Unbalanced: watched, IRQsAway: watched, KernelWorkAway: watched}
		settings.Failed = map[string]bitset.Set{failed: bitset.Of(2)}
		for name, note := range notes(adviser{Settings: settings, pinned: true}) {
			if strings.Contains(note, "not in effect") != (name == failed) {
				t.Errorf("where %s has failed, the note for %s is %q", failed, name, note)
			}
		}
	}
}

func TestIsolcpusIsNotTakenForAKey(t *testing.T) {
	booted := adviser{Settings: Settings{Boot: Boot{Unbalanced: watched}}, pinned: true}
	remedy := booted.forSoftirq(Interrupt{ID: "SCHED", CPUs: watched})
	assert.Equal(t, "what is set", remedy.Key+remedy.Boot, "isolcpus=domain")
}

func TestMarginAllowsForATicklessCPU(t *testing.T) {
	watch := watchOf(nil, nil)
	margin := func(tickless bitset.Set) time.Duration {
		return Attribute(watch, Subject{CPUs: watched}, nil, Settings{Boot: Boot{Tickless: tickless}}).Time.Margin
	}
	assert.Equal(t, "added margin", margin(bitset.Of(3, 9))-margin(bitset.Set{}), time.Second)
}
