package daemon

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"sync/atomic"

	"golang.org/x/sys/unix"
)

var errLocked = errors.New("another corral is acting on this node")

// A nodeLock lets one copy of corral act: the one that has locked the file that is at its path now.
// It lies beside the NRI socket, the one folder that every copy on a node must share.
type nodeLock struct {
	path     string
	file     *os.File
	identity atomic.Pointer[fs.FileInfo] // of the last file that it locked
}

func newNodeLock(nriSocket string) *nodeLock {
	return &nodeLock{path: filepath.Join(filepath.Dir(nriSocket), "corral.lock")}
}

// held reports whether this copy had the lock when it last looked.
func (l *nodeLock) held() bool { return l.file != nil }

// try takes the lock, or confirms it. The file may have been seized, or its folder wiped, as some
// runtimes' units do on a restart.
func (l *nodeLock) try() error {
	if l.inPlace() {
		return nil
	}
	l.release()
	if err := os.MkdirAll(filepath.Dir(l.path), 0o700); err != nil {
		return fmt.Errorf("%w; run as root, or check --nri-socket", err)
	}
	file, err := os.OpenFile(l.path, os.O_CREATE|os.O_RDONLY, 0o600)
	if err != nil {
		return fmt.Errorf("%w; run as root, and mount the NRI socket's folder writable", err)
	}
	if err := l.take(file); err != nil {
		return err
	}
	if !l.inPlace() { // it was seized just now
		l.release()
		return errLocked
	}
	return nil
}

// seize takes the lock from its holder, by putting a file that is locked already in its place.
// No third copy can come between the two, and the holder need not be able to answer.
func (l *nodeLock) seize() error {
	file, err := os.CreateTemp(filepath.Dir(l.path), filepath.Base(l.path))
	if err != nil {
		return err
	}
	l.release()
	err = l.take(file)
	if err == nil {
		err = os.Rename(file.Name(), l.path)
	}
	if err != nil {
		l.release()
		return errors.Join(err, os.Remove(file.Name()))
	}
	return nil
}

// take locks a file, or closes it.
func (l *nodeLock) take(file *os.File) error {
	identity, err := file.Stat()
	if err == nil {
		err = unix.Flock(int(file.Fd()), unix.LOCK_EX|unix.LOCK_NB)
	}
	if err != nil {
		_ = file.Close() // nothing was written
		if errors.Is(err, unix.EWOULDBLOCK) {
			return errLocked
		}
		return fmt.Errorf("locking %s: %w", l.path, err)
	}
	l.file = file
	l.identity.Store(&identity)
	return nil
}

func (l *nodeLock) inPlace() bool {
	if !l.held() {
		return false
	}
	current, err := os.Stat(l.path)
	return err == nil && os.SameFile(*l.identity.Load(), current)
}

// seized reports whether another file has taken the place of the one that it locked. It is safe for concurrent use.
func (l *nodeLock) seized() bool {
	identity := l.identity.Load()
	current, err := os.Stat(l.path)
	return identity != nil && err == nil && !os.SameFile(*identity, current)
}

// announceEnd makes the lock a shared one. That still keeps every other copy out, and shows them that it is worth
// waiting for, whether or not they can reach this copy's socket.
func (l *nodeLock) announceEnd() {
	if l.held() {
		_ = unix.Flock(int(l.file.Fd()), unix.LOCK_SH|unix.LOCK_NB) // no other copy has a lock that could conflict
	}
}

// holderIsEnding reports whether the lock's holder has announced its end, or has ended.
func (l *nodeLock) holderIsEnding() bool {
	file, err := os.Open(l.path)
	if err != nil {
		return false
	}
	defer file.Close() //nolint:errcheck // nothing was written
	return unix.Flock(int(file.Fd()), unix.LOCK_SH|unix.LOCK_NB) == nil
}

func (l *nodeLock) release() {
	if l.file != nil {
		_ = l.file.Close() // nothing was written
		l.file = nil
	}
}
