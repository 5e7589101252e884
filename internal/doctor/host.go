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

	"golang.org/x/sys/unix"
)

const (
	maxFileSize = 4 << 20
	maxSymlinks = 40 // as in the kernel
)

// host reads a node's files as if its root folder were /.
type host struct {
	root       string
	processes  []process
	unreadable []fileError // a check that could not read its file may be wrong, so these are shown too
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
	if err == nil {
		err = parse(data)
	}
	if err != nil {
		h.unreadable = append(h.unreadable, fileError{fmt.Errorf("%s: %w", path, err)})
	}
	return true
}

type fileError struct{ error }

func (e fileError) fix() string {
	if errors.Is(e.error, fs.ErrPermission) {
		return "run this as root"
	}
	return "correct the file"
}

// knock connects to a socket, and returns the pid that listens on it: 0 if
// that is outside this process's pid namespace.
func knock(socket string) (pid int, err error) {
	conn, err := net.DialTimeout("unix", socket, time.Second)
	if err != nil {
		return 0, err
	}
	if raw, err := conn.(*net.UnixConn).SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) { // without a pid, the name has to do
			if peer, err := unix.GetsockoptUcred(int(fd), unix.SOL_SOCKET, unix.SO_PEERCRED); err == nil {
				pid = int(peer.Pid)
			}
		})
	}
	return pid, conn.Close()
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

// flags returns the values given as NAME=VALUE or NAME VALUE.
func (p process) flags(name string) (values []string) {
	for i, arg := range p.args {
		if text, ok := strings.CutPrefix(arg, name+"="); ok {
			values = append(values, text)
		} else if arg == name && i+1 < len(p.args) {
			values = append(values, p.args[i+1])
		}
	}
	return values
}

// flag returns the last of them.
func (p process) flag(name string) string {
	if values := p.flags(name); values != nil {
		return values[len(values)-1]
	}
	return ""
}
