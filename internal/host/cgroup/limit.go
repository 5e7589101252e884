package cgroup

import (
	"path"

	"github.com/corral-nri/corral/internal/base/bitset"
)

// limitAttribute holds the cpuset that a pod's cgroup had before corral wrote
// one. It ends with the cgroup, and outlives corral's state folder.
const limitAttribute = "user.corral.limit"

// RecordedLimit returns the cpuset that a cgroup had before corral wrote one, if corral has.
func (f FS) RecordedLimit(dir string) (limit bitset.Set, recorded bool) {
	return f.listAttribute(dir, limitAttribute)
}

// RecordLimit keeps a cgroup's own cpuset, before corral writes one over it.
func (f FS) RecordLimit(dir string, limit bitset.Set) error {
	return f.setListAttribute(dir, limitAttribute, limit)
}

// ForgetLimit removes that record.
func (f FS) ForgetLimit(dir string) error { return f.removeAttribute(dir, limitAttribute) }

// Limits reads which CPUs pods may use. It reads each ancestor once, so it is for one pass.
type Limits struct {
	fs        FS
	ancestors map[string]bitset.Set
}

// Limits starts such a pass.
func (f FS) Limits() Limits { return Limits{f, map[string]bitset.Set{}} }

// Of returns the CPUs that a pod's cgroup and its ancestors allow, leaving
// aside a cpuset that corral wrote. Empty means that nothing limits them.
func (l Limits) Of(dir string) bitset.Set {
	if dir == "" {
		return bitset.Set{}
	}
	// The file is read first, since corral records the limit before it writes the file.
	own, _ := l.fs.List(dir, CPUs) // a cgroup without the file has only its ancestors' limits
	if !l.fs.V2 && !own.Empty() {
		return own // the kernel keeps it within its parent's
	}
	if limit, recorded := l.fs.RecordedLimit(dir); recorded {
		own = limit
	}
	return Effective(l.ofAncestor(path.Dir(dir)), own)
}

func (l Limits) ofAncestor(dir string) bitset.Set {
	allowed, known := l.ancestors[dir]
	if known || dir == "/" {
		return allowed
	}
	allowed, _ = l.fs.List(dir, CPUs) // likewise
	if l.fs.V2 || allowed.Empty() {
		allowed = Effective(l.ofAncestor(path.Dir(dir)), allowed)
	}
	l.ancestors[dir] = allowed
	return allowed
}

// Effective returns what cgroup v2 makes of a cgroup's own cpuset below its
// parent's. An empty set limits nothing, and nor does one that misses the parent's.
func Effective(parent, own bitset.Set) bitset.Set {
	switch {
	case parent.Empty():
		return own
	case own.Intersects(parent):
		return own.And(parent)
	}
	return parent
}
