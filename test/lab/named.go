package lab

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strconv"
	"syscall"

	"golang.org/x/sys/unix"
)

// Launch starts a program in the lab under a name, and does not wait for it. It logs to
// NAME.log in the lab's folder. Any program that is attached to the lab can End it.
func (l *Lab) Launch(name, program string, args ...string) (*Daemon, error) {
	daemon, err := l.startDaemon(name+".log", program, args...)
	if err != nil {
		return nil, err
	}
	return daemon, l.WriteFile(name+".pid", []byte(strconv.Itoa(daemon.Pid())))
}

// End signals the program that was launched under a name, and returns once it is gone.
func (l *Lab) End(ctx context.Context, name string, signal syscall.Signal) error {
	file := l.Path(name + ".pid")
	pid, err := readPid(file)
	if err != nil {
		return err
	}
	if err := l.EndMember(ctx, pid, signal); err != nil {
		return fmt.Errorf("end %s: %w", name, err)
	}
	return os.Remove(file)
}

// EndMember signals a process, if it is in the lab's network namespace, and returns once it is gone.
func (l *Lab) EndMember(ctx context.Context, pid int, signal syscall.Signal) error {
	// A handle first and membership second, so that a reused pid is never hit.
	handle, err := unix.PidfdOpen(pid, 0)
	if err != nil {
		return fmt.Errorf("pid %d: %w", pid, err)
	}
	defer func() { _ = unix.Close(handle) }()
	ours, oursErr := os.Readlink(l.NetNamespace())
	theirs, theirsErr := os.Readlink(netNamespaceOf(pid))
	if err := errors.Join(oursErr, theirsErr); err != nil {
		return err
	}
	if ours != theirs {
		return fmt.Errorf("pid %d is not the lab's", pid)
	}
	if err := unix.PidfdSendSignal(handle, signal, nil, 0); err != nil {
		return err
	}
	return l.Eventually(ctx, func(context.Context) error {
		if exited, _ := unix.Poll([]unix.PollFd{{Fd: int32(handle), Events: unix.POLLIN}}, 0); exited < 1 {
			return fmt.Errorf("pid %d is running after the signal %q", pid, signal)
		}
		return nil
	})
}

// WaitFor is Eventually, cut short if the daemon exits.
func (l *Lab) WaitFor(ctx context.Context, daemon *Daemon, check func(context.Context) error) error {
	ctx, cancel := daemon.whileAlive(ctx)
	defer cancel()
	return l.Eventually(ctx, check)
}
