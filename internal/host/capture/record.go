package capture

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"

	"github.com/corral-nri/corral/internal/host/hostfs"
	"github.com/corral-nri/corral/internal/host/kubelet"
)

// maxLinks is the kernel's limit on the links in one path.
const maxLinks = 40

// Write records the host under root, whose kubelet has these settings.
func Write(w io.Writer, root string, settings kubelet.Settings) error {
	r := recorder{root: root, tree: newTree()}
	for _, want := range wanted {
		for _, dir := range r.expand([]string{"/"}, want.dir) {
			r.recordAll(dir, want)
		}
	}
	if err := errors.Join(r.err, r.recordKubelet(settings)); err != nil {
		return err
	}
	return r.tree.write(w)
}

// A recorder copies a host's entries into a tree. It keeps the first error.
type recorder struct {
	root string
	tree *Tree
	err  error
}

// expand returns the paths below some folders that may match a pattern.
func (r *recorder) expand(paths []string, pattern string) []string {
	for element := range strings.SplitSeq(pattern, "/") {
		var below []string
		for _, dir := range paths {
			if strings.ContainsAny(element, "*[") {
				below = append(below, hostfs.Root(r.root).Glob(path.Join(dir, element))...)
			} else {
				below = append(below, path.Join(dir, element))
			}
		}
		paths = below
	}
	return paths
}

func (r *recorder) recordAll(dir string, w want) {
	for _, pattern := range w.names {
		for _, name := range r.expand([]string{dir}, pattern) {
			_, err := os.Lstat(filepath.Join(r.root, name))
			if err == nil {
				r.record(name, w.keep, maxLinks)
			}
		}
	}
}

// record copies an entry with the folders and links that lead to it. It returns the entry's path without links,
// or "" if it is gone or left out.
func (r *recorder) record(name string, keep func([]byte) []byte, links int) string {
	if r.tree.entries[name].kind == folder {
		return name
	}
	if links == 0 || namedByMAC.MatchString(name) {
		return ""
	}
	dir := r.record(path.Dir(name), keep, links)
	if dir == "" {
		return ""
	}
	name = path.Join(dir, path.Base(name))
	e, known := r.tree.entries[name]
	if !known {
		e = r.copy(name, keep)
	}
	switch e.kind {
	case link:
		return r.record(e.target, keep, links-1)
	case folder, file:
		return name
	}
	return ""
}

// copy returns the zero entry for what it cannot read, which the commands would not see either.
func (r *recorder) copy(name string, keep func([]byte) []byte) entry {
	e, err := r.read(name, keep)
	if err != nil {
		return entry{}
	}
	if r.err == nil {
		r.err = r.tree.add(name, e)
	}
	if e.kind == folder { // a device is on the node of its nearest ancestor that has one
		r.copy(name+"/numa_node", whole)
	}
	return e
}

func (r *recorder) read(name string, keep func([]byte) []byte) (entry, error) {
	located := filepath.Join(r.root, name)
	info, err := os.Lstat(located)
	switch {
	case err != nil:
		return entry{}, err
	case info.IsDir():
		return entry{kind: folder}, nil
	case info.Mode().Type() == fs.ModeSymlink:
		target, err := os.Readlink(located)
		return linkTo(name, target), err
	case !info.Mode().IsRegular():
		return entry{}, fs.ErrInvalid
	}
	content, err := hostfs.Root(r.root).ReadFile(name)
	return entry{kind: file, content: keep(content)}, err
}

func (r *recorder) recordKubelet(settings kubelet.Settings) error {
	files, err := settings.Files()
	if err != nil {
		return err
	}
	for name, content := range files {
		err = errors.Join(err, r.tree.add(path.Join("/", name), entry{kind: file, content: content}))
	}
	for _, name := range settings.PinnedPodFolders(r.root) {
		err = errors.Join(err, r.tree.add(path.Join("/", name), entry{kind: folder}))
	}
	// With no process to name the kubelet's folder, a reader looks in the usual one.
	_, usualIsTaken := r.tree.entries[kubelet.DefaultDir]
	if settings.Found && settings.Program == "" && settings.Dir != kubelet.DefaultDir && !usualIsTaken {
		err = errors.Join(err, r.tree.add(kubelet.DefaultDir, linkTo(kubelet.DefaultDir, settings.Dir)))
	}
	return err
}
