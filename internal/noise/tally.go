package noise

import (
	"time"

	"github.com/corral-nri/corral/internal/base/bitset"
)

// Sample is one pass over the host's threads.
type Sample struct {
	Uptime  time.Duration // when it began
	Took    time.Duration
	Threads map[int]*Thread // by id
}

// A Tally adds up what threads did on some CPUs, from each sample to the next.
type Tally struct {
	watched   bitset.Set
	last      Sample
	firstTook time.Duration
	samples   int
	visits    map[identity]*visits
}

// identity tells a thread from an earlier one with its id.
type identity struct {
	tid     int
	started time.Duration
}

// visits is what one thread did on the watched CPUs.
type visits struct {
	thread  *Thread // its latest reading there
	cpus    bitset.Set
	certain Work
	maybe   Work
}

// NewTally starts from a sample.
func NewTally(watched bitset.Set, first Sample) *Tally {
	return &Tally{watched: watched, last: first, firstTook: first.Took, visits: map[identity]*visits{}}
}

// Add counts what has happened since the last sample.
func (t *Tally) Add(sample Sample) {
	for tid, now := range sample.Threads {
		before := t.last.Threads[tid]
		switch {
		case before != nil && before.Started == now.Started && before.Runs <= now.Runs && before.Ran <= now.Ran:
			t.count(tid, before, now)
		case now.Started >= t.last.Uptime:
			t.count(tid, atBirth(now), now)
		}
		// Any other is an old thread that the last sample missed, and its counters are of its whole life.
	}
	t.last = sample
	t.samples++
}

// atBirth is what is known of a thread at its start. It was on its present CPU only if it has never moved.
func atBirth(now *Thread) *Thread {
	born := &Thread{Stat: Stat{CPU: -1}, Moves: new(uint64)}
	if now.Moves != nil && *now.Moves == 0 {
		born.CPU = now.CPU
	}
	return born
}

func (t *Tally) count(tid int, before, now *Thread) {
	work := now.since(before.Work)
	if work.Runs == 0 && work.Ran == 0 {
		return
	}
	seenOn := t.watchedOf(before.CPU).Or(t.watchedOf(now.CPU))
	if seenOn.Empty() {
		return
	}
	id := identity{tid, now.Started}
	v := t.visits[id]
	if v == nil {
		v = &visits{}
		t.visits[id] = v
	}
	v.thread = now
	v.cpus = v.cpus.Or(seenOn)
	if t.stayed(before, now) {
		v.certain.add(work)
	} else {
		v.maybe.add(work)
	}
}

func (t *Tally) watchedOf(cpu int) bitset.Set {
	if cpu < 0 || !t.watched.Has(cpu) {
		return bitset.Set{}
	}
	return bitset.Of(cpu)
}

// stayed reports whether a thread can have been on no other CPUs than the watched ones, between two readings.
func (t *Tally) stayed(before, now *Thread) bool {
	if t.watchedOf(before.CPU).Empty() || t.watchedOf(now.CPU).Empty() {
		return false
	}
	// It takes two moves to leave and to come back.
	if before.Moves != nil && now.Moves != nil && *now.Moves-*before.Moves < 2 {
		return true
	}
	return before.Allowed.Within(t.watched) && now.Allowed.Within(t.watched)
}

func (w *Work) add(more Work) {
	w.Ran += more.Ran
	w.Waited += more.Waited
	w.Runs += more.Runs
}
