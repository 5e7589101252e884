package adopt

import (
	"slices"

	"github.com/corral-nri/corral/allocator"
	"github.com/corral-nri/corral/config"
	"github.com/corral-nri/corral/internal/base/bitset"
	"github.com/corral-nri/corral/internal/target"
)

// Standing is how good a container's right to its CPUs is. Where two want the same, the higher wins.
type Standing uint8

// The standings.
const (
	None Standing = iota
	// Outgrown CPUs look like corral's own grant, for a request that has changed since.
	Outgrown
	// Doubtful CPUs are as many as it asks for, but may be a shared pool's.
	Doubtful
	Valid
	Recorded
)

// Verdict is what a container may keep.
type Verdict struct {
	Standing           Standing
	CPUs, IdleSiblings bitset.Set
	// Set is all of its pod's set, if that is known. Slice counts CPUs, if they are its own part of a set.
	Set   bitset.Set
	Slice int
	// Resized means that it asks for another count by now.
	Resized bool
	// Former and Holder are what it asked for, where the pool file no longer gives it CPUs of its own.
	Former *config.Placement
	Holder target.Holder
}

// Judge finds a container's own CPUs within its cpuset, and how sure that is.
func Judge(e *Evidence, shared *SharedSets) Verdict {
	switch {
	case !e.Asks.Fixed.Empty():
		return Verdict{Standing: Recorded, CPUs: e.Asks.Fixed} // the kubelet chose them, wherever it runs now
	case e.recordHolds():
		return e.byRecord()
	case e.MayHaveSpan && !e.OnceGranted():
		return Verdict{} // a cache or a node of a shared pool can look just like a grant
	case e.Asks.Scope == allocator.PodSetScope:
		return e.byEvidenceOfSet(shared)
	}
	return e.byEvidence(shared)
}

// recordHolds checks a record against the cpuset, since another may have moved the container while corral was away.
func (e *Evidence) recordHolds() bool {
	r := e.Record
	if r == nil || r.CPUs.Empty() || r.PodUID != e.Asks.PodUID || r.Container != e.Asks.Container {
		return false
	}
	if r.Placement.Shared != "" {
		return r.CPUs.Within(e.CPUs)
	}
	return r.CPUs.Equal(e.CPUs)
}

func (e *Evidence) byRecord() Verdict {
	r := e.Record
	v := Verdict{Standing: Recorded, CPUs: r.CPUs, IdleSiblings: r.IdleSiblings, Set: r.Set}
	// One that had its pod's whole request to itself has a slice once the pod has grown.
	if r.Slice || r.CPUs.Len() == e.Asks.Slice {
		v.Slice = r.CPUs.Len()
	}
	switch {
	case e.ResizedOut:
		return Verdict{}
	case e.Asks.CPUs == 0:
		v.Former = &r.Placement
		v.Holder = r.Holder
	case e.Asks.Scope == allocator.PodSetScope && r.Holder != target.HeldByPodSet:
		v.Slice = min(e.Asks.Slice, r.CPUs.Len()) // the set is to grow around what it had by itself
		v.Resized = true
	case e.Asks.Scope == allocator.PodSetScope:
		v.Resized = r.Set.Len() != e.Asks.CPUs || v.Slice != e.Asks.Slice
	case r.Holder == target.HeldByPodSet:
		v.Former = &r.Placement // as if it had run on through the change of the pool file
		v.Holder = r.Holder
	case e.Asks.WholeNodes:
		v.Resized = r.CPUs.Len() < e.Asks.CPUs
	default:
		v.Resized = r.CPUs.Len() != e.Asks.CPUs
	}
	return v
}

func (e *Evidence) byEvidence(shared *SharedSets) Verdict {
	var v Verdict
	asked := e.Asks.Placement
	if asked.CPUs == 0 {
		asked = e.former()
		v.Former = &asked
	}
	count := asked.CPUs
	if e.Asks.WholeNodes && e.CPUs.Equal(shared.firstGrant(e)) {
		count = max(count, e.CPUs.Len())
	}
	unpinned := e.Reported.Empty() && e.CPUs.Equal(e.Allowed)
	if count == 0 || unpinned {
		return Verdict{}
	}
	v.CPUs = e.CPUs
	if asked.Shared != "" {
		v.CPUs = shared.ownPart(e, count)
	}
	if v.CPUs.Empty() {
		return Verdict{}
	}
	signs := e.signsOf(v.CPUs, shared)
	if v.CPUs.Len() == count {
		v.Standing = signs.atItsSize()
	} else if signs.outgrown() {
		v.Standing = Outgrown
		v.Resized = true
	}
	return v
}

// byEvidenceOfSet judges a member of a pod's set, which shows only a part of that. Its count is
// unknown unless it has a slice, so then its CPUs must not look like a shared pool's.
func (e *Evidence) byEvidenceOfSet(shared *SharedSets) Verdict {
	part := *e
	part.Asks.CPUs = e.Asks.Slice
	if e.Asks.Slice == 0 {
		own := e.CPUs
		if e.Asks.Shared != "" {
			own = e.CPUs.And(e.EnvCPUs)
		}
		signs := e.signsOf(own, shared)
		if own.Empty() || !signs.grantedByCorral() && (signs.looksShared() || own.Len() > e.Asks.CPUs) {
			return Verdict{}
		}
		part.Asks.CPUs = own.Len()
	}
	v := part.byEvidence(shared)
	if e.Asks.Slice > 0 {
		v.Slice = v.CPUs.Len()
	}
	v.Resized = true // which gives the set its size
	return v
}

// signs are what speaks for and against some CPUs being a container's own.
type signs struct {
	// orphan means that the pool file no longer gives it CPUs of its own.
	orphan bool

	quotaLifted bool
	// overlapsFirstGrant is by its variable. That is credible if its cpuset cannot be a waiting container's.
	overlapsFirstGrant bool
	variableIsCredible bool

	usedBySharedContainer bool
	isWaitingPool         bool
	isPlannedPool         bool
	hasReservedCPU        bool
}

func (e *Evidence) signsOf(cpus bitset.Set, shared *SharedSets) signs {
	return signs{
		orphan:                e.Asks.CPUs == 0,
		quotaLifted:           e.QuotaLifted,
		variableIsCredible:    !shared.firstGrant(e).Empty(),
		overlapsFirstGrant:    cpus.Intersects(e.EnvCPUs),
		usedBySharedContainer: shared.wasSeen(cpus),
		isWaitingPool:         cpus.Equal(shared.waiting),
		isPlannedPool:         slices.ContainsFunc(shared.planned, cpus.Equal),
		hasReservedCPU:        cpus.Intersects(shared.reserved),
	}
}

// looksShared knows that a container which asks for CPUs and lacks them waits in the pool "shared", and in no other.
func (s signs) looksShared() bool {
	return s.usedBySharedContainer || s.isWaitingPool || s.orphan && s.isPlannedPool
}

// grantedByCorral reports whether an earlier corral gave the container these CPUs.
func (s signs) grantedByCorral() bool {
	if s.usedBySharedContainer {
		return false
	}
	return s.quotaLifted || s.overlapsFirstGrant && s.variableIsCredible
}

// ranInSharedPool reports whether it is a coincidence that the CPUs are as many as the container asks for.
func (s signs) ranInSharedPool() bool {
	return s.usedBySharedContainer && s.orphan || (s.looksShared() || s.orphan) && s.hasReservedCPU
}

// atItsSize is the standing of CPUs that are as many as the container asks for.
func (s signs) atItsSize() Standing {
	switch {
	case s.grantedByCorral():
		return Valid // whatever the pool file says of them now
	case s.ranInSharedPool():
		return None
	case s.looksShared() || s.orphan || s.hasReservedCPU:
		return Doubtful
	}
	return Valid
}

// outgrown reports whether CPUs of another count are corral's grant for an earlier request.
func (s signs) outgrown() bool {
	if s.orphan || s.looksShared() || s.hasReservedCPU {
		return false
	}
	return s.quotaLifted || s.overlapsFirstGrant
}
