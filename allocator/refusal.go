package allocator

import (
	"fmt"
	"strings"

	"github.com/corral-nri/corral/config"
)

// Reason is the kind of a refusal.
type Reason string

// The kinds of refusal.
const (
	BadRequest     Reason = "bad-request"
	Memory         Reason = "memory"
	Namespace      Reason = "namespace"
	NamespaceLimit Reason = "namespace-limit"
	NoRoom         Reason = "no-room"
	NUMA           Reason = "numa"
	SharedFloor    Reason = "shared-floor"
	Tuning         Reason = "tuning" // for a caller that cannot give a container the tuning that it requires
)

// Refusal is the error for a request that cannot be met. Nothing has changed.
type Refusal struct {
	Reason  Reason
	Message string // what was asked, what is free and what would fit
	Fits    int    // the largest count that the same request would get; set only with FullDetail
}

func (r *Refusal) Error() string { return r.Message }

func refuse(reason Reason, format string, args ...any) *Refusal {
	return &Refusal{Reason: reason, Message: fmt.Sprintf(format, args...)}
}

// refuseBriefly is the refusal of NoDetail.
func refuseBriefly(r *Request) *Refusal {
	return &Refusal{Reason: NoRoom, Message: `pool "` + r.Pool + `" has no room for its exclusive CPUs`}
}

// explainRefusal says why some candidates cannot meet a bid, in the detail that it asks for.
func (a *Allocator) explainRefusal(b *bid, p *pool, c *candidates) *Refusal {
	r := b.request
	if r.Detail == NoDetail {
		return refuseBriefly(r)
	}
	c.shouldHold = nil // it refuses nothing
	c.anyWillDo = true
	anyMemory := *c
	anyMemory.mustHold = nil
	if c.mustHold != nil && anyMemory.reach(r.CPUs) {
		return c.refuseMemory(r)
	}
	reason, cause := a.findCause(b, p, &anyMemory)
	if !r.Within.Empty() && !a.layout.source(p).Within(r.Within) {
		cause += fmt.Sprintf(" (its parent cgroup allows only CPU %s)", r.Within)
	}
	refusal := refuse(reason, "asked for %s of pool %q, but %s", counted(r.CPUs, "exclusive CPU"), r.Pool, cause)
	if r.Detail == CauseOnly {
		return refusal
	}
	refusal.Fits = c.largestInAll(r.CPUs)
	refusal.Message += fmt.Sprintf("; free: %s; would fit: %s", c.describeFree(), c.describeFits(r.CPUs, refusal.Fits))
	if reason == SharedFloor && c.losesToWholeCores(r.CPUs, refusal.Fits) {
		refusal.Message += " (a grant takes whole cores)"
	}
	return refusal
}

// losesToWholeCores reports whether single threads would give more than what fits, yet less than the count.
// For all of the count, listFits names the option.
func (c *candidates) losesToWholeCores(count, fits int) bool {
	anyThread := *c
	anyThread.SMT = config.SMTAny
	largest := anyThread.largestInAll(count)
	return 0 < fits && fits < largest && largest < count
}

// largestInAll returns the greatest count, up to limit, that would be met along with the CPUs that are kept.
func (c *candidates) largestInAll(limit int) int {
	more := c.largest(limit - c.kept.Len())
	if more == 0 && c.mustHold != nil && !c.mustHold.holdsBeside(c.kept) {
		return 0
	}
	return c.kept.Len() + more
}

// findCause finds the limit that stands in the way, by lifting each in turn.
func (a *Allocator) findCause(b *bid, p *pool, c *candidates) (Reason, string) {
	r := b.request
	if p.whyEmpty != "" {
		return NoRoom, "the pool is empty, because " + p.whyEmpty
	}
	if r.CPUs > c.kept.Len()+c.free.Len() {
		if r.NUMA == config.NUMASingle {
			return NoRoom, "too few CPUs are free on any NUMA node"
		}
		return NoRoom, "too few CPUs are free"
	}
	lifted := *c
	lifted.limit.held = unlimited.held
	if p.MaxPerNamespace > 0 && lifted.reach(r.CPUs) {
		return NamespaceLimit, fmt.Sprintf(
			"namespace %q may hold %d of its CPUs (maxPerNamespace, idle siblings included) and has %d left",
			r.Namespace, p.MaxPerNamespace, c.limit.held)
	}
	lifted.limit = unlimited
	if lifted.reach(r.CPUs) {
		return SharedFloor, a.describeFloor(b, c)
	}
	lifted.floors = nil
	if c.floors != nil && lifted.reach(r.CPUs) {
		return SharedFloor, c.describeFloors()
	}
	lifted.NUMA = config.NUMAPrefer
	if r.NUMA != config.NUMAPrefer && lifted.reach(r.CPUs) {
		if r.NUMA == config.NUMASingle {
			return NUMA, "no single NUMA node has room"
		}
		return NUMA, fmt.Sprintf("its devices' NUMA node %s has no room", c.hw.nodeIDs(c.deviceNodes))
	}
	if r.L3 == config.L3Exclusive {
		return NoRoom, "too few L3 caches are wholly free"
	}
	return NoRoom, "too few whole cores are free"
}

// reach reports whether the candidates can make up a count, with the CPUs that are kept.
func (c *candidates) reach(count int) bool {
	_, ok := c.choose(count - c.kept.Len())
	return ok
}

func (c *candidates) describeFits(count, largest int) string {
	fits := c.listFits(count, largest)
	if len(fits) == 0 {
		return "nothing"
	}
	return strings.Join(fits, ", or ")
}

// listFits lists the smaller count, and the looser options, that would be met.
func (c *candidates) listFits(count, largest int) []string {
	var fits []string
	if largest > 0 {
		fits = append(fits, "at most "+counted(largest, "CPU"))
	}
	anyNode := *c
	anyNode.NUMA = config.NUMAPrefer
	if c.NUMA != config.NUMAPrefer && anyNode.reach(count) {
		fits = append(fits, fmt.Sprintf("all %d with numa: prefer", count))
	}
	anyCache := *c
	anyCache.L3 = config.L3Pack
	if c.L3 == config.L3Exclusive && anyCache.reach(count) {
		fits = append(fits, fmt.Sprintf("all %d with l3: pack", count))
	}
	anyThread := *c
	anyThread.SMT = config.SMTAny
	if c.SMT != config.SMTAny && anyThread.reach(count) {
		fits = append(fits, fmt.Sprintf("all %d with smt: any", count))
	}
	return fits
}

func (a *Allocator) describeFloor(b *bid, c *candidates) string {
	milli := a.sharedDemandAfter(a.shiftOf(b))
	floor := a.layout.sharedFloor(milli)
	why := "it may never be empty"
	if int64(floor-1)*1000 < milli {
		why = fmt.Sprintf("its containers request %dm", milli)
	} else if floor == a.layout.shared.Min {
		why = "that is its min"
	}
	return fmt.Sprintf("the shared pool must keep %s (%s) and can lend %d, idle siblings included",
		counted(floor, "CPU"), why, c.limit.borrowed)
}

func (c *candidates) describeFree() string {
	if c.free.Empty() {
		return "none"
	}
	const mostNodes = 8 // keeps the message readable in an event
	var parts []string
	for i, cpus := range c.hw.nodeCPUs {
		if n := c.free.And(cpus).Len(); n > 0 {
			parts = append(parts, fmt.Sprintf("%d on NUMA node %d", n, c.hw.nodes[i].ID))
		}
	}
	if len(parts) == 0 || len(parts) > mostNodes {
		return counted(c.free.Len(), "CPU")
	}
	return fmt.Sprintf("%s (%s)", counted(c.free.Len(), "CPU"), strings.Join(parts, ", "))
}
