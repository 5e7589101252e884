package lab

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"runtime"

	"golang.org/x/sys/unix"
)

// Inside returns the path by which this program reaches a file of the lab's mount
// namespace. It must not lead through an absolute symlink: write /run, not /var/run.
func (l *Lab) Inside(path string) string { return fmt.Sprintf("/proc/%d/root%s", l.keeperPid, path) }

// NetNamespace is the file of the lab's network namespace.
func (l *Lab) NetNamespace() string { return netNamespaceOf(l.keeperPid) }

func netNamespaceOf(pid int) string { return fmt.Sprintf("/proc/%d/ns/net", pid) }

// Dial connects to an IP address and port in the lab's network.
func (l *Lab) Dial(ctx context.Context, network, address string) (conn net.Conn, err error) {
	done := make(chan struct{})
	go func() {
		defer close(done)
		runtime.LockOSThread()
		if unix.Gettid() == os.Getpid() {
			// The keeper would take a program whose main thread is in its network for a member.
			defer runtime.UnlockOSThread()
			conn, err = l.Dial(ctx, network, address)
			return
		}
		// The thread stays locked, so that it ends with this goroutine.
		if err = l.enterNetwork(); err == nil {
			conn, err = new(net.Dialer).DialContext(ctx, network, address)
		}
	}()
	<-done
	return conn, err
}

func (l *Lab) enterNetwork() error {
	namespace, err := os.Open(l.NetNamespace())
	if err != nil {
		return err
	}
	return errors.Join(unix.Setns(int(namespace.Fd()), unix.CLONE_NEWNET), namespace.Close())
}
