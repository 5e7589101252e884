package node

import (
	"cmp"
	"slices"

	"github.com/corral-nri/corral/allocator"
	"github.com/corral-nri/corral/config"
	"github.com/corral-nri/corral/internal/bitset"
)

// How good a container's claim to the CPUs that it runs on is.
type standing int

const (
	none     standing = iota
	valid             // the size that it asks for
	doubtful          // the same, but they may be a shared pool's
	resized           // corral's own grant, for a request that has changed since
)

type claim struct {
	c       *container
	found   *Found
	request allocator.Request
	source  string
	err     error

	cpus     bitset.Set
	standing standing
}

// weigh finds the container's own CPUs within its cpuset, and how sure that is.
func (cl *claim) weigh(layout *allocator.Layout, sharedSets []bitset.Set) {
	f, count := cl.found, cl.request.CPUs
	granted := !f.Given.Empty()
	if count == 0 && !granted {
		return
	}
	cl.cpus = f.CPUs
	if cl.request.Shared != "" {
		cl.cpus = ownPart(f, count, sharedSets)
	}
	looksShared := slices.ContainsFunc(sharedSets, cl.cpus.Equal)
	reserved := cl.cpus.Intersects(bitset.From(layout.Reserved()))
	switch {
	case looksShared && (reserved || count == 0), !granted && cl.cpus.Equal(cl.c.pod.Allowed):
		// It ran in a shared pool, or unpinned, and the size is a coincidence.
	case count == 0:
		// The pool file has changed under a holder, which keeps its CPUs until it ends.
		if !reserved && (cl.cpus.Equal(f.Given) || int64(cl.cpus.Len())*1000 == f.MilliCPU) {
			cl.standing = doubtful
		}
	case cl.cpus.Len() != count:
		if granted && !looksShared && !reserved && cl.cpus.Intersects(f.Given) {
			cl.standing = resized
		}
	case looksShared || reserved && !granted:
		cl.standing = doubtful
	default:
		cl.standing = valid
	}
}

// ownPart takes a shared pool's CPUs out of a cpuset that has them as well.
func ownPart(f *Found, count int, sharedSets []bitset.Set) bitset.Set {
	for _, shared := range sharedSets {
		if shared.Within(f.CPUs) && f.CPUs.Len()-shared.Len() == count {
			return f.CPUs.Minus(shared)
		}
	}
	if f.Given.Within(f.CPUs) && !f.Given.Empty() {
		return f.Given
	}
	return f.CPUs
}

func (n *Node) adopt(cl *claim) {
	c, request := cl.c, cl.request
	if request.CPUs == 0 {
		request.Placement = config.Placement{Pool: cmp.Or(cl.found.GivenPool, config.ExclusivePool), CPUs: cl.cpus.Len()}
		cl.source = "a pool file that has changed since"
	}
	grant := n.allocator.Adopt(request, allocator.Found{CPUs: cl.cpus.CPUSet(), Mems: cl.found.Mems.CPUSet(), Doubtful: cl.standing != valid})
	if grant == nil {
		return
	}
	if n.assign(c, grant, cl.source, nil); cl.standing == resized {
		n.wait(c, errUnplaced)
	}
}

// settle finds a place for a container that has none to keep.
func (n *Node) settle(cl *claim) {
	c, f := cl.c, cl.found
	c.wasBound = !f.Given.Empty() && !f.Mems.Empty()
	if cl.err == nil && cl.request.CPUs == 0 {
		grant, err := n.allocator.Place(cl.request)
		if cl.err = err; err == nil {
			n.assign(c, grant, cl.source, nil)
			return
		}
	}
	c.source = cl.source
	n.wait(c, cmp.Or(cl.err, errUnplaced))
	for _, earlier := range []bitset.Set{f.Given, f.Reported} {
		if earlier.Len() == cl.request.CPUs {
			c.earlier = earlier
		}
	}
}
