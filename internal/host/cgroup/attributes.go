package cgroup

import (
	"errors"
	"io/fs"

	"golang.org/x/sys/unix"

	"github.com/corral-nri/corral/internal/base/bitset"
)

// listAttribute reads a list from one of a cgroup's extended attributes.
func (f FS) listAttribute(dir, name string) (list bitset.Set, found bool) {
	size, err := unix.Getxattr(f.cpuset+dir, name, nil)
	if err != nil || size == 0 {
		return list, err == nil
	}
	text := make([]byte, size)
	size, err = unix.Getxattr(f.cpuset+dir, name, text)
	if err != nil {
		return list, false
	}
	list, err = bitset.Parse(string(text[:size]))
	return list, err == nil
}

func (f FS) setListAttribute(dir, name string, list bitset.Set) error {
	err := unix.Setxattr(f.cpuset+dir, name, []byte(list.String()), 0)
	if err != nil {
		return &fs.PathError{Op: "set " + name + " on", Path: f.cpuset + dir, Err: err}
	}
	return nil
}

func (f FS) removeAttribute(dir, name string) error {
	err := unix.Removexattr(f.cpuset+dir, name)
	if err != nil && !errors.Is(err, unix.ENODATA) {
		return &fs.PathError{Op: "remove " + name + " from", Path: f.cpuset + dir, Err: err}
	}
	return nil
}
