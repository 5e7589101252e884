package lab

import "syscall"

// Pid returns the daemon's process.
func (d *Daemon) Pid() int { return d.process.Pid }

// Signal sends a signal, such as SIGSTOP for a hang, and does not wait for its effect.
func (d *Daemon) Signal(signal syscall.Signal) error { return d.process.Signal(signal) }
