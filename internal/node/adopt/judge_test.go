package adopt

import (
	"testing"

	"github.com/corral-nri/corral/allocator"
	"github.com/corral-nri/corral/config"
	"github.com/corral-nri/corral/internal/base/bitset"
	"github.com/corral-nri/corral/internal/target"
	"github.com/corral-nri/corral/internal/testkit/assert"
)

func list(text string) bitset.Set {
	set, err := bitset.Parse(text)
	if err != nil {
		panic(err)
	}
	return set
}

var owner = allocator.Owner{PodUID: "uid", Container: "app"}

// A situation is a container on a machine that reserves CPU 0, and whose pool "web" has the CPUs 8-9.
type situation struct {
	on        string // its cpuset
	requests  int    // whole CPUs
	orphan    bool   // the pool file gives it no CPUs of its own
	env       string
	lifted    bool
	record    string
	shared    string // the CPUs of the pool "shared", if not 0-7
	neighbour string // where a shared container runs
	helper    string // where a pause container runs
	change    func(*Evidence)
}

func (s *situation) evidence() *Evidence {
	e := &Evidence{Allowed: list("0-9")}
	e.CPUs = list(s.on)
	e.Reported = e.CPUs
	e.EnvCPUs = list(s.env)
	e.EnvPool = "first"
	e.QuotaLifted = s.lifted
	e.Asks.Owner = owner
	e.Asks.MilliCPU = 1000 * int64(s.requests)
	e.Asks.Placement = config.Placement{Pool: "exclusive", CPUs: s.requests}
	if s.orphan {
		e.Asks.Placement = config.Placement{Pool: "shared"}
	}
	if s.record != "" {
		e.Record = &target.Record{
			Holder:       target.HeldByPod,
			PodUID:       owner.PodUID,
			Container:    owner.Container,
			Placement:    config.Placement{Pool: "recorded", CPUs: list(s.record).Len()},
			CPUs:         list(s.record),
			IdleSiblings: list("7"),
		}
	}
	if s.change != nil {
		s.change(e)
	}
	return e
}

func (s *situation) judge() Verdict {
	pools := map[string]bitset.Set{"shared": list("0-7"), "web": list("8-9")}
	if s.shared != "" {
		pools["shared"] = list(s.shared)
	}
	shared := NewSharedSets(list("0"), pools)
	shared.Note(list(s.neighbour))
	shared.NoteHelper(list(s.helper))
	return Judge(s.evidence(), shared)
}

var standings = map[Standing]string{Outgrown: "outgrown", Doubtful: "doubtful", Valid: "valid", Recorded: "recorded"}

func describe(v Verdict) string {
	if v.Standing == None {
		return "none"
	}
	text := standings[v.Standing] + " " + v.CPUs.String()
	if !v.IdleSiblings.Empty() {
		text += " idle=" + v.IdleSiblings.String()
	}
	if v.Resized {
		text += " resized"
	}
	if v.Former != nil {
		text += " as " + v.Former.String()
	}
	if v.Holder != "" {
		text += " for its " + string(v.Holder)
	}
	return text
}

type verdicts map[string]struct {
	situation
	want string
}

func (cases verdicts) check(t *testing.T) {
	t.Helper()
	for name, c := range cases {
		assert.Equal(t, name, describe(c.judge()), c.want)
	}
}

func refusedNow(e *Evidence) { e.Refused = true }
func resizedOut(e *Evidence) { e.ResizedOut = true }
func wholeNodes(e *Evidence) { e.Asks.WholeNodes = true }

func alsoShared(e *Evidence) {
	e.Asks.Shared = "web"
	if e.Record != nil {
		e.Record.Placement.Shared = "web"
	}
}

func TestJudgeByRecord(t *testing.T) {
	otherPods := func(e *Evidence) { e.Record.PodUID = "other" }
	otherContainers := func(e *Evidence) { e.Record.Container = "other" }
	fixed := func(e *Evidence) { e.Asks.Fixed = list("3-4") }
	verdicts{
		"as it was": {situation{on: "1-2", requests: 2, record: "1-2"}, "recorded 1-2 idle=7"},
		"resized":   {situation{on: "1-2", requests: 3, record: "1-2"}, "recorded 1-2 idle=7 resized"},
		"on CPUs that look shared": {
			situation{on: "0-1", requests: 2, record: "0-1", neighbour: "0-1"}, "recorded 0-1 idle=7",
		},
		"whose rule has gone": {
			situation{on: "1-2", requests: 2, orphan: true, record: "1-2"},
			"recorded 1-2 idle=7 as {pool: recorded, cpus: 2} for its pod",
		},
		"resized out of its rule": {situation{on: "1-2", orphan: true, record: "1-2", change: resizedOut}, "none"},
		"with a whole node": {
			situation{on: "1-4", requests: 2, record: "1-4", change: wholeNodes}, "recorded 1-4 idle=7",
		},
		"that has outgrown a whole node": {
			situation{on: "1-4", requests: 5, record: "1-4", change: wholeNodes}, "recorded 1-4 idle=7 resized",
		},
		"on a shared pool too": {
			situation{on: "1-2,8", requests: 2, record: "1-2", change: alsoShared}, "recorded 1-2 idle=7",
		},
		"unpinned by another":       {situation{on: "0-9", requests: 2, record: "1-2"}, "none"},
		"moved by another":          {situation{on: "3-4", requests: 2, record: "1-2"}, "valid 3-4"},
		"with another pod's":        {situation{on: "1-2", requests: 2, record: "1-2", change: otherPods}, "valid 1-2"},
		"with a sibling's":          {situation{on: "1-2", requests: 2, record: "1-2", change: otherContainers}, "valid 1-2"},
		"given CPUs by the kubelet": {situation{on: "1-2", requests: 2, record: "1-2", change: fixed}, "recorded 3-4"},
	}.check(t)
}

func TestJudgeByEvidence(t *testing.T) {
	neverPinned := func(e *Evidence) {
		e.Reported = bitset.Set{}
		e.Allowed = e.CPUs
	}
	verdicts{
		"pinned by another manager":  {situation{on: "1-2", requests: 2}, "valid 1-2"},
		"of another size":            {situation{on: "1-3", requests: 2}, "none"},
		"as large as its parent":     {situation{on: "1-2", requests: 2, change: neverPinned}, "none"},
		"on a reserved CPU":          {situation{on: "0-1", requests: 2}, "doubtful 0-1"},
		"granted a reserved CPU":     {situation{on: "0-1", requests: 2, lifted: true}, "valid 0-1"},
		"beside a shared container":  {situation{on: "1-2", requests: 2, env: "1-2", neighbour: "1-2"}, "doubtful 1-2"},
		"as large as the pool":       {situation{on: "0-7", requests: 8}, "none"},
		"on a pool without reserved": {situation{on: "1-2", requests: 2, shared: "1-2"}, "doubtful 1-2"},
		"on what is now a pool":      {situation{on: "8-9", requests: 2}, "valid 8-9"},
		"resized while away":         {situation{on: "1-2", requests: 3, lifted: true}, "outgrown 1-2 resized"},
		"resized, without a limit":   {situation{on: "1-2", requests: 3, env: "1"}, "outgrown 1-2 resized"},
		"waiting after a grant":      {situation{on: "0-7", requests: 3, env: "1-3"}, "none"},
		"with a whole node":          {situation{on: "1-4", requests: 2, env: "1-4", change: wholeNodes}, "valid 1-4"},
		"on a shared pool too":       {situation{on: "1-2,8-9", requests: 2, change: alsoShared}, "valid 1-2"},
		"on a pool that is drained":  {situation{on: "0-2", requests: 2, neighbour: "0", change: alsoShared}, "valid 1-2"},
		"on a pool that has changed": {situation{on: "1-2,9", requests: 2, env: "1-2", change: alsoShared}, "valid 1-2"},
	}.check(t)
}

func TestJudgeWhereThePoolFileGrantsNothing(t *testing.T) {
	const first = " as {pool: first, cpus: 2}"
	refused := func(e *Evidence) {
		e.Refused = true
		e.Written = &config.Placement{Pool: "gone"}
	}
	verdicts{
		"never granted":           {situation{on: "1-2", requests: 2, orphan: true}, "none"},
		"of another size":         {situation{on: "1-3", requests: 2, orphan: true, env: "1-2"}, "none"},
		"resized out of its rule": {situation{on: "1-2", orphan: true, env: "1-2", change: resizedOut}, "none"},
		"with a forged variable":  {situation{on: "8-9", requests: 2, orphan: true, env: "8-9", neighbour: "8-9"}, "none"},
		"on its first grant": {
			situation{on: "1-2", requests: 2, orphan: true, env: "1-2", lifted: true}, "valid 1-2" + first,
		},
		"with a count by rule": {
			situation{on: "1-2", requests: 3, orphan: true, env: "1-2", lifted: true}, "valid 1-2" + first,
		},
		"grown since": {
			situation{on: "1-2", requests: 2, orphan: true, env: "1", change: refusedNow}, "valid 1-2" + first,
		},
		"far from its first": {
			situation{on: "3-4", requests: 2, orphan: true, env: "1-2", change: refusedNow}, "doubtful 3-4" + first,
		},
		"granted after its creation": {
			situation{on: "1-2", requests: 2, orphan: true, lifted: true}, "valid 1-2 as {pool: exclusive, cpus: 2}",
		},
		"annotated for a lost pool": {
			situation{on: "1-2", requests: 2, orphan: true, change: refused}, "doubtful 1-2 as {pool: gone, cpus: 2}",
		},
	}.check(t)
}

func TestVariableEarnsNothingOfASharedPool(t *testing.T) {
	inSet := func(e *Evidence) {
		alsoShared(e)
		e.Asks.Scope = allocator.PodSetScope
	}
	verdicts{
		"a part of where it waits": {situation{on: "0-5", requests: 2, env: "1-2", change: alsoShared}, "none"},
		"more than it asks for":    {situation{on: "0-5", requests: 1, env: "1-5", change: alsoShared}, "none"},
		"for its pod's set":        {situation{on: "0-5", requests: 2, env: "1-2", change: inSet}, "none"},
		"as a whole node":          {situation{on: "0-5", requests: 1, env: "0-5", change: wholeNodes}, "none"},
		"its own shared pool":      {situation{on: "8-9", orphan: true, env: "8-9"}, "none"},
		"its part of that pool":    {situation{on: "4-7", orphan: true, env: "4-7"}, "none"},
		"though it is refused":     {situation{on: "0-5", orphan: true, env: "0-5", change: refusedNow}, "none"},
		"all but a helper's CPUs":  {situation{on: "0-5", requests: 5, helper: "0", change: alsoShared}, "none"},
		"beside a shared container": {
			situation{on: "1-5", requests: 2, env: "1-2", neighbour: "1-5", change: alsoShared}, "none",
		},
	}.check(t)
}

func TestSharedSetsLearn(t *testing.T) {
	for name, c := range map[string]struct {
		containers []situation
		want       []bitset.Set
	}{
		"a shared container, once": {
			containers: []situation{{on: "0-3", orphan: true}, {on: "0-3", orphan: true}},
			want:       []bitset.Set{list("0-3")},
		},
		"what two holders have in common": {
			containers: []situation{
				{on: "1,6-7", requests: 1, change: alsoShared},
				{on: "2,6-7", requests: 1, change: alsoShared},
			},
			want: []bitset.Set{list("6-7")},
		},
		"no holder":        {containers: []situation{{on: "1-2", requests: 2}}},
		"no former holder": {containers: []situation{{on: "1-2", orphan: true, record: "1-2"}}},
	} {
		shared := NewSharedSets(list("0"), nil)
		for _, container := range c.containers {
			shared.Learn(container.evidence())
		}
		assert.Equal(t, name, shared.seen, c.want)
	}
}

func TestSharedSetsAreBounded(t *testing.T) {
	shared := NewSharedSets(list("0"), nil)
	for cpu := range 2 * mostSeen {
		shared.Note(bitset.Of(cpu))
	}
	assert.Equal(t, "the sets that are kept", len(shared.seen), mostSeen)
}
