package cgroup

import (
	"github.com/corral-nri/corral/internal/base/bitset"
	"github.com/corral-nri/corral/internal/host/kfile"
)

// SetListAboveChildren is SetList for a container that may have made cgroups of its own.
//
// On cgroup v2 their lists are wishes, which the kernel fits into the parent's. On v1 it refuses a parent a list
// that lacks any of theirs. So there they get what v2 would make of them, and their own lists back once those fit.
func (f FS) SetListAboveChildren(dir, file string, list bitset.Set) error {
	if f.V2 || f.HasChildren(dir, 0) {
		return f.SetList(dir, file, list)
	}
	have, err := f.List(dir, file)
	if err != nil {
		return err
	}
	return f.moveTree(dir, file, have, list)
}

// moveTree keeps every child within its parent at each step, and writes no list unchanged.
func (f FS) moveTree(dir, file string, from, to bitset.Set) error {
	if from.Equal(to) {
		return nil
	}
	both := from.Or(to)
	if !both.Equal(from) {
		if err := f.SetList(dir, file, both); err != nil {
			return err
		}
	}
	for _, child := range f.Children(dir) {
		err := f.fitChild(child, file, from, to)
		if err != nil && !kfile.Gone(err) {
			return err
		}
	}
	if both.Equal(to) {
		return nil
	}
	return f.SetList(dir, file, to)
}

// fitChild follows a parent that moves. The child's own list stays on it as an attribute while it does not fit.
func (f FS) fitChild(dir, file string, parentFrom, parentTo bitset.Set) error {
	have, err := f.List(dir, file)
	if err != nil || have.Empty() { // on v1, nothing runs in or below an empty one
		return err
	}
	attribute := "user.corral." + file
	own, recorded := f.listAttribute(dir, attribute)
	if !recorded || !Effective(parentFrom, own).Equal(have) { // the container has written a newer one
		own = have
	}
	fitted := Effective(parentTo, own)
	if !fitted.Equal(own) {
		_ = f.setListAttribute(dir, attribute, own) // a kernel before 5.7 keeps none, and the child stays narrow
	}
	if err := f.moveTree(dir, file, have, fitted); err != nil {
		return err
	}
	if recorded && fitted.Equal(own) {
		return f.removeAttribute(dir, attribute)
	}
	return nil
}
