package doctor

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"strings"
	"time"
)

const (
	maxFileSize = 4 << 20
	maxSymlinks = 40 // as in the kernel
)

// host reads a node's files as if its root folder were /.
type host struct {
	root       string
	processes  []process
	unreadable []Finding // a check that could not read its file may be wrong, so these are shown too
}

func newHost(root string) *host {
	h := &host{root: root}
	for _, dir := range h.glob("/proc/[0-9]*") {
		if cmdline, _ := h.read(dir + "/cmdline"); len(cmdline) > 0 {
			h.processes = append(h.processes, process{dir, strings.Split(strings.TrimRight(string(cmdline), "\x00"), "\x00")})
		}
	}
	return h
}

// locate returns where a path of the node's is. Links are followed as in a
// chroot; os.Root will not do, as it refuses absolute ones such as /var/run.
func (h *host) locate(path string) string {
	resolved, rest := "/", strings.Split(path, "/")
	for links := 0; len(rest) > 0; {
		next := filepath.Join(resolved, rest[0])
		rest = rest[1:]
		target, err := os.Readlink(filepath.Join(h.root, next))
		if err != nil {
			resolved = next
			continue
		}
		if links++; links > maxSymlinks {
			return ""
		}
		if filepath.IsAbs(target) {
			resolved = "/"
		}
		rest = append(strings.Split(target, "/"), rest...)
	}
	return filepath.Join(h.root, resolved)
}

func (h *host) exists(path string) bool {
	_, err := os.Stat(h.locate(path))
	return err == nil
}

// glob returns, sorted, the node's paths whose last element matches the pattern's.
func (h *host) glob(pattern string) (paths []string) {
	dir, name := filepath.Split(pattern)
	entries, _ := os.ReadDir(h.locate(dir))
	for _, entry := range entries {
		if matches, _ := filepath.Match(name, entry.Name()); matches {
			paths = append(paths, filepath.Join(dir, entry.Name()))
		}
	}
	return paths
}

func (h *host) read(path string) ([]byte, error) {
	file, err := os.Open(h.locate(path))
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }()
	return io.ReadAll(io.LimitReader(file, maxFileSize))
}

// load hands a file to a parser, and reports whether the file exists.
func (h *host) load(path string, parse func([]byte) error) bool {
	data, err := h.read(path)
	if errors.Is(err, fs.ErrNotExist) {
		return false
	}
	fix := "run this as root"
	if err == nil {
		err = parse(data)
	}
	if !errors.Is(err, fs.ErrPermission) {
		fix = "correct the file"
	}
	if err != nil {
		h.unreadable = append(h.unreadable, check("files").warn(fmt.Sprintf("the findings above take no account of %s: %v", path, err), fix))
	}
	return true
}

func knock(socket string) error {
	conn, err := net.DialTimeout("unix", socket, time.Second)
	if err != nil {
		return err
	}
	return conn.Close()
}

type process struct {
	dir  string // in /proc
	args []string
}

// find returns the first process of that name.
func (h *host) find(name string) (process, bool) {
	for _, p := range h.processes {
		if p.name() == name {
			return p, true
		}
	}
	return process{}, false
}

func (p process) name() string { return filepath.Base(p.args[0]) }

// flag returns the last value given as NAME=VALUE or NAME VALUE.
func (p process) flag(name string) (value string) {
	for i, arg := range p.args {
		if text, ok := strings.CutPrefix(arg, name+"="); ok {
			value = text
		} else if arg == name && i+1 < len(p.args) {
			value = p.args[i+1]
		}
	}
	return value
}
