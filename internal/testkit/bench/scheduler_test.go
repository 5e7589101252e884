package main

import (
	"maps"
	"testing"

	"github.com/corral-nri/corral/internal/simulate/example"
)

func TestTheSchedulerServesByCPUSetAndWeight(t *testing.T) {
	kernel := newScheduler(example.Generate(example.Shape{Sockets: 3, CoresPerSocket: 6, Threads: 1}))
	caches := kernel.caches
	sample := kernel.run([]task{
		{name: "wide", cpus: caches[0].Or(caches[1]), weight: 1, demand: 5},
		{name: "heavy", cpus: caches[0], weight: 3, demand: 9},
		{name: "light", cpus: caches[0], weight: 1, demand: 9},
		{name: "modest", cpus: caches[0], weight: 4, demand: 2},
	})
	want := map[string]int64{"wide": 5000, "heavy": 3000, "light": 1000, "modest": 2000}
	if !maps.Equal(sample.Use, want) {
		t.Errorf("the use is %v; want %v", sample.Use, want)
	}
	if sample.Waiting["wide"] != 0 || sample.Waiting["modest"] == 0 {
		t.Errorf("the waiting is %v; want it on the full cache only", sample.Waiting)
	}
	if busy := sample.Busy[caches[2].First()]; busy != 0 {
		t.Errorf("a cache that no task may use is %g busy", busy)
	}
}
