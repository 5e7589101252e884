package config

import (
	"strings"
	"testing"
	"time"

	"github.com/corral-nri/corral/internal/testkit/assert"
)

const everyTuningKey = "isolate: true, balance: false, irqs: away, kernelWork: away, maxWakeLatency: 10us, " +
	"governor: performance, rdtClass: Gold, scheduler: {policy: fifo, priority: 10}, requireTuning: true"

func exclusiveWith(keys string) string { return "pools: {rt: {type: exclusive, " + keys + "}}\n" }

var goodTuning = []string{
	exclusiveWith(everyTuningKey),
	exclusiveWith("allow: [smt, " + strings.Join(tuningKeys, ", ") + "], scheduler: {policy: batch}"),
	exclusiveWith("maxPriority: 10") + "rules: [{use: {pool: rt, " + everyTuningKey + "}}]",
	"dialects: [openshift]",
}

var malformedTuning = []badFile{
	{file: exclusiveWith("scheduler: fifo"), want: "must be a map, such as {policy: fifo"},
	{file: exclusiveWith("scheduler: {priority: 1}"), want: "has no policy"},
	{file: exclusiveWith("scheduler: {policy: deadline}"), want: "scheduler.policy"},
	{file: exclusiveWith("scheduler: {policy: rr}"), want: "has no priority"},
	{file: exclusiveWith("scheduler: {policy: fifo, priority: 100}"), want: "from 1 to 99"},
	{file: exclusiveWith("scheduler: {policy: batch, priority: 1}"), want: "only for the policies fifo and rr"},
	{file: exclusiveWith("maxPriority: 0"), want: "from 1 to 99"},
	{file: exclusiveWith("isolate: false, balance: false"), want: "remove one of the two"},
	{file: exclusiveWith("defaults: {irqs: away}"), want: "move it out of defaults"},
	{file: "pools: {web: {type: shared, kernelWork: away}}", want: "only for exclusive pools"},
	{file: "pools: {web: {type: shared, maxPriority: 1}}", want: "only for exclusive pools"},
	{file: "pools: {web: {type: shared, allow: [scheduler]}}", want: "only for exclusive pools"},
	{file: "rules: [{use: {irqs: away}}]", want: "add pool: exclusive"},
}

func TestBadTuningIsExplained(t *testing.T) {
	const fifo = "scheduler: {policy: fifo, priority: 10}"
	const rule = "rules: [{use: {pool: rt, " + fifo + "}}]"
	for _, bad := range append([]badFile{
		{file: exclusiveWith(fifo + ", maxPriority: 9"), want: "below the priority 10"},
		{file: exclusiveWith("allow: scheduler") + rule, want: "permits no real-time policy"},
		{file: exclusiveWith("maxPriority: 9") + rule, want: "up to 9, not 10"},
		{file: exclusiveWith(fifo) + "rules: [{use: {pool: rt, shared: shared}}]", want: "would starve"},
		{file: "rules: [{use: {pool: exclusive, shared: shared, balance: false}}]", want: "no other CPUs"},
		{file: "rules: [{use: {pool: shared, irqs: away}}]", want: "tuning (irqs) is only for an exclusive pool"},
	}, malformedTuning...) {
		_, problems := Parse([]byte(bad.file))
		assert.Mentions(t, problems.Err(), bad.want)
	}
}

func TestPoolRuleAndAnnotationReadTuningAlike(t *testing.T) {
	want := Tuning{
		Isolate:        true,
		Unbalanced:     true,
		IRQsAway:       true,
		KernelWorkAway: true,
		MaxWakeLatency: new(10 * time.Microsecond),
		Governor:       "performance",
		RDTClass:       "Gold",
		Scheduler:      Scheduler{Policy: PolicyFIFO, Priority: 10},
		Required:       true,
	}
	const use = "{pool: rt, " + everyTuningKey + "}"
	cfg := mustParse(t, exclusiveWith(everyTuningKey)+"rules: [{use: "+use+"}]")
	annotation, err := ParseAnnotation(strings.NewReplacer("fifo", "FIFO", "away", "Away").Replace(use) + "\r\n")
	assert.OK(t, err)
	assert.Equal(t, "the pool's", cfg.Pool("rt").Tuning, want)
	assert.Equal(t, "the rule's", Tuning{}.With(cfg.Rules[0].Tuning), want)
	assert.Equal(t, "the annotation's", Tuning{}.With(annotation.Tuning), want)
	assert.Equal(t, "the keys that are set", want.Differences(Tuning{}).String(), strings.Join(tuningKeys, ", "))
}

func TestUnbalancedImpliesIsolate(t *testing.T) {
	tuning := mustParse(t, exclusiveWith("balance: false")).Pool("rt").Tuning
	assert.Equal(t, "the tuning", tuning, Tuning{Isolate: true, Unbalanced: true})
}

func TestGovernorAndClassOfAPodArePlainNames(t *testing.T) {
	for _, key := range []string{"governor", "rdtClass"} {
		for _, name := range []string{`".."`, `"a/b"`, `"a\nb"`, `"a b"`, `""`, strings.Repeat("a", MaxNameLength+1)} {
			_, err := ParseAnnotation("{pool: rt, " + key + ": " + name + "}")
			assert.Mentions(t, err, key)
		}
	}
}

func TestClaimTakesNoTuning(t *testing.T) {
	_, err := ParseClaimOptions([]byte(`{"irqs": "away"}`))
	assert.Mentions(t, err, "irqs", "gets the tuning of the pool")
}

func TestQuietestKeepsTheQuieterOfEachKey(t *testing.T) {
	short := new(time.Microsecond)
	long := new(time.Millisecond)
	one := Tuning{Isolate: true, IRQsAway: true, Housekeeping: true, MaxWakeLatency: long}
	other := Tuning{IRQsAway: true, KernelWorkAway: true, MaxWakeLatency: short, Governor: "performance"}
	want := Tuning{Isolate: true, IRQsAway: true, KernelWorkAway: true, MaxWakeLatency: short, Governor: "performance"}
	assert.Equal(t, "one way", one.Quietest(other), want)
	assert.Equal(t, "the other way", other.Quietest(one), want)
	assert.Equal(t, "beside no tuning", Tuning{}.Quietest(one), one)
}

func TestTuningIsWrittenAsItIsRead(t *testing.T) {
	for _, keys := range []string{everyTuningKey, "maxWakeLatency: 0us, scheduler: {policy: batch}"} {
		assert.Equal(t, "the tuning", mustParse(t, exclusiveWith(keys)).Pool("rt").Tuning.String(), "{"+keys+"}")
	}
}

func TestFixedChoicesAreListedWhole(t *testing.T) {
	_, problems := Parse([]byte(exclusiveWith("allow: [tuning]")))
	assert.Mentions(t, problems.Err(), strings.Join(allowKeys, ", "))
	_, err := ParseAnnotation("{pool: rt, tuning: all}")
	assert.Mentions(t, err, strings.Join(annotationKeys, ", "))
	_, problems = Parse([]byte(exclusiveWith("tuning: all")))
	_, listed, _ := strings.Cut(problems[0].Message, "use one of: ")
	assert.Equal(t, "a pool's keys", listed, strings.Join(poolKeys, ", "))
}

func TestAUsersManyPoolsAreNotAllListed(t *testing.T) {
	var file strings.Builder
	file.WriteString("rules: [{use: 404}]\npools:\n")
	for letter := 'a'; letter <= 'z'; letter++ {
		file.WriteString("  " + string(letter) + ": {type: shared}\n")
	}
	_, problems := Parse([]byte(file.String()))
	assert.Mentions(t, problems.Err(), "o, p, ...")
}

func TestACeilingThatNothingCanUseIsWarnedOf(t *testing.T) {
	const fifo = "scheduler: {policy: fifo, priority: 10}"
	for file, warnings := range map[string]int{
		exclusiveWith("maxPriority: 20"):                                              1,
		exclusiveWith("maxPriority: 20, allow: [irqs], " + fifo):                      1,
		exclusiveWith("maxPriority: 20, allow: [scheduler]"):                          0,
		exclusiveWith("maxPriority: 20") + "rules: [{use: {pool: rt, " + fifo + "}}]": 0,
	} {
		_, problems := Parse([]byte(file))
		assert.OK(t, problems.Err())
		assert.Equal(t, "the warnings of "+file, len(problems), warnings)
	}
}
