package koordinator

import (
	"cmp"

	"github.com/corral-nri/corral/internal/base/quantity"
	"github.com/corral-nri/corral/internal/base/suggest"
	"github.com/corral-nri/corral/internal/request"
	"github.com/corral-nri/corral/internal/request/bounded"
	"github.com/corral-nri/corral/internal/workload"
)

var resourcesLimit = request.Limit{Bytes: 16 << 10, Entries: 128, Depth: 2, Noun: "containers"}

// These are far more than any machine has. They keep sums and quotas from overflowing.
const (
	mostMilliCPU = 1 << 32
	mostMemory   = 1 << 55
)

// batchResources are what Koordinator's webhook copies from the pod's spec.
type batchResources struct {
	containers []batchContainer
	podLimit   workload.Amounts
}

type batchContainer struct {
	name bounded.Fingerprint
	workload.Range
}

func (r *reading) readBatch(pod *workload.Pod) error {
	text, err := resourcesLimit.Annotation(pod, resourcesKey)
	if err != nil {
		return err
	}
	var spec struct {
		Containers map[string]struct{ Requests, Limits map[string]string }
	}
	if !decode(&r.notes, resourcesKey, text, &spec) {
		return nil
	}
	var amounts amountReader
	var sums workload.BatchResources
	r.batch.containers = make([]batchContainer, 0, len(spec.Containers))
	for name, c := range spec.Containers {
		own := workload.Range{Request: amounts.read(c.Requests), Limit: amounts.read(c.Limits)}
		sums.Add(name, own, false)
		r.batch.containers = append(r.batch.containers, batchContainer{name: bounded.FingerprintOf(name), Range: own})
	}
	r.batch.podLimit = sums.Limit
	if amounts.malformed != "" {
		r.add("annotation " + resourcesKey + ": " + suggest.Quote(amounts.malformed) + " is no quantity, and counts as none")
	}
	return nil
}

// An amountReader remembers one malformed quantity: the last by its text, in any order of reading.
type amountReader struct{ malformed string }

func (a *amountReader) read(list map[string]string) workload.Amounts {
	return workload.Amounts{
		MilliCPU: min(a.parse(cmp.Or(list[BatchCPU], list[OldBatchCPU])), mostMilliCPU),
		Memory:   min(a.parse(cmp.Or(list[BatchMemory], list[OldBatchMemory])), mostMemory),
	}
}

// parse returns 0 for a missing or malformed quantity.
func (a *amountReader) parse(text string) int64 {
	if text == "" {
		return 0
	}
	amount, ok := quantity.Parse(text, 1)
	if !ok {
		a.malformed = max(a.malformed, text)
	}
	return amount
}

func (b *batchResources) of(container string) workload.Range {
	name := bounded.FingerprintOf(container)
	for _, c := range b.containers {
		if c.name == name {
			return c.Range
		}
	}
	return workload.Range{}
}
