package daemon

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/sirupsen/logrus"
	"golang.org/x/sys/unix"
)

var errLocked = errors.New("another corral is acting on this node")

// A nodeLock lets one copy of corral act. It lies beside the NRI socket, the
// one folder that every copy on a node must share.
type nodeLock struct {
	path string
	file *os.File
}

func newNodeLock(nriSocket string) *nodeLock {
	return &nodeLock{path: filepath.Join(filepath.Dir(nriSocket), "corral.lock")}
}

func (l *nodeLock) try() error {
	if err := os.MkdirAll(filepath.Dir(l.path), 0o700); err != nil {
		return fmt.Errorf("%w; run as root, or check --nri-socket", err)
	}
	file, err := os.OpenFile(l.path, os.O_CREATE|os.O_RDONLY, 0o600)
	if err != nil {
		return fmt.Errorf("%w; run as root, and mount the NRI socket's folder writable", err)
	}
	if err := unix.Flock(int(file.Fd()), unix.LOCK_EX|unix.LOCK_NB); err != nil {
		_ = file.Close() // nothing was written
		if errors.Is(err, unix.EWOULDBLOCK) {
			return errLocked
		}
		return fmt.Errorf("locking %s: %w", l.path, err)
	}
	l.release()
	l.file = file
	return nil
}

// acquire waits for the lock, or for ctx to end.
func (l *nodeLock) acquire(ctx context.Context) error {
	for first := true; l.file == nil; first = false {
		if err := l.try(); !errors.Is(err, errLocked) {
			return err
		}
		if first {
			logrus.WithField("lock", l.path).Info("another corral is acting on this node; waiting for it to end")
		}
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(retryEvery):
		}
	}
	return nil
}

// confirm takes the lock again if its folder was wiped, as some runtimes' units
// do on a restart. If another copy was quicker, this one must not go on.
func (l *nodeLock) confirm() error {
	if l.file == nil {
		return nil // a dry run takes no lock
	}
	held, err := l.file.Stat()
	if current, _ := os.Stat(l.path); err == nil && os.SameFile(held, current) {
		return nil
	}
	return l.try()
}

func (l *nodeLock) release() {
	if l.file != nil {
		_ = l.file.Close() // nothing was written
		l.file = nil
	}
}
