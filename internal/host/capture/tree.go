// Package capture records what corral's commands read of a machine in a .tar.gz, and unpacks one as a host root.
package capture

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
)

// The limits on an archive. A capture has up to about 40 entries for each CPU.
const (
	maxEntries      = 200_000
	maxContentBytes = 32 << 20
	maxPathBytes    = 1 << 10
)

type kind uint8

const (
	folder kind = iota + 1
	file
	link
)

type entry struct {
	kind    kind
	content []byte // of a file
	target  string // of a link: a clean, absolute path within the tree
}

// A Tree is a host's files by their clean, absolute paths. Only folders have entries below them.
type Tree struct {
	entries map[string]entry
	bytes   int
}

func newTree() *Tree { return &Tree{entries: map[string]entry{"/": {kind: folder}}} }

// add puts in an entry and the folders above it. It takes the place of an earlier one of the same kind.
func (t *Tree) add(name string, e entry) error {
	if len(name) > maxPathBytes || len(e.target) > maxPathBytes {
		return fmt.Errorf("a path is longer than %d bytes", maxPathBytes)
	}
	if earlier, exists := t.entries[name]; exists && earlier.kind != e.kind {
		return fmt.Errorf("%q is more than one of a file, a folder and a link", name)
	}
	if parent := path.Dir(name); t.entries[parent].kind != folder {
		if err := t.add(parent, entry{kind: folder}); err != nil {
			return err
		}
	}
	t.entries[name] = e
	t.bytes += len(name) + len(e.target) + len(e.content)
	switch {
	case len(t.entries) > maxEntries:
		return fmt.Errorf("it has more than %d entries", maxEntries)
	case t.bytes > maxContentBytes:
		return errTooLarge
	}
	return nil
}

var errTooLarge = fmt.Errorf("it holds more than %d MiB", maxContentBytes>>20)

// linkTo returns the link at name that has a target as written. As in a chroot, no target lies above the root.
func linkTo(name, target string) entry {
	if !path.IsAbs(target) {
		target = path.Join(path.Dir(name), target)
	}
	return entry{kind: link, target: path.Clean(target)}
}

// relativeTarget climbs only through the link's own parents, which are folders, and then only descends.
// So no chain of links leads out of the tree, wherever that lies.
func relativeTarget(name string, e entry) string {
	target, _ := filepath.Rel(path.Dir(name), e.target) // both are absolute
	return target
}

// names puts each folder before its entries.
func (t *Tree) names() []string { return slices.Sorted(maps.Keys(t.entries))[1:] }

// Unpack makes an empty folder the tree's root.
func (t *Tree) Unpack(dir string) error {
	for _, name := range t.names() {
		var err error
		switch e := t.entries[name]; e.kind {
		case folder:
			err = os.Mkdir(dir+name, 0o700)
		case file:
			err = os.WriteFile(dir+name, e.content, 0o600)
		case link:
			err = os.Symlink(relativeTarget(name, e), dir+name)
		}
		if err != nil {
			return fmt.Errorf("cannot unpack %q in %s: %w", name, dir, errors.Unwrap(err))
		}
	}
	return nil
}
