package apply

import (
	"slices"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/corral-nri/corral/internal/bitset"
	"github.com/corral-nri/corral/internal/node"
)

func sharedTarget(id string) node.Target {
	return node.Target{Key: node.Key{ID: id}, Settings: node.Settings{CPUs: bitset.Of(0)}}
}

func TestALateFlushKeepsTheRestInOrderAndLosesNone(t *testing.T) {
	w, past := New(&sync.Mutex{}, Options{HostRoot: t.TempDir()}), time.Now().Add(-time.Second)
	holder := sharedTarget("holder")
	holder.CPUs, holder.Own = bitset.Of(1), bitset.Of(1)
	leaves := func(want ...string) {
		t.Helper()
		w.Flush(past, false)
		var got []string
		for _, e := range w.queue {
			got = append(got, e.ID)
		}
		if !slices.Equal(got, want) {
			t.Fatalf("the queue is %v, want %v", got, want)
		}
	}
	w.Set(node.Changes{Set: []node.Target{holder, sharedTarget("a")}})
	leaves("a", "holder")
	w.Set(node.Changes{Set: []node.Target{sharedTarget("b")}})
	leaves("a", "b", "holder")
	w.Set(node.Changes{Set: []node.Target{sharedTarget("holder")}})
	leaves("holder", "a", "b")

	w.Flush(past, true)
	if owed := w.Owed(); len(owed) != 3 || !w.Idle() {
		t.Errorf("a reply carries %v, want all three and nothing left", owed)
	}
}

// The time of a turn that is out of time should not grow with what waits.
func BenchmarkLateFlush(b *testing.B) {
	for _, waiting := range []int{500, 5000} {
		b.Run(strconv.Itoa(waiting), func(b *testing.B) {
			w := New(&sync.Mutex{}, Options{HostRoot: b.TempDir()})
			for i := range waiting {
				w.Set(node.Changes{Set: []node.Target{sharedTarget(strconv.Itoa(i))}})
			}
			for _, e := range w.queue {
				e.levels = []string{e.ID}
			}
			for b.Loop() {
				w.Flush(time.Time{}, false)
			}
		})
	}
}
