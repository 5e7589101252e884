package guestcluster

import (
	"context"
	"fmt"
	"net/rpc"
	"time"

	"github.com/corral-nri/corral/test/guestcluster/observer"
)

func (c *Cluster) connect(ctx context.Context) error {
	// A guest that is still booting drops the first packets, and TCP would wait ever longer to send them again.
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	conn, err := c.Dial(ctx, "tcp", serverAddress)
	if err != nil {
		return err
	}
	c.guest = rpc.NewClient(conn)
	return nil
}

// call asks a method of remote.Service.
func call[Reply any](ctx context.Context, c *Cluster, method string, argument any) (Reply, error) {
	ctx, cancel := context.WithTimeout(ctx, c.Timeout)
	defer cancel()
	reply := new(Reply)
	select {
	case done := <-c.guest.Go("Service."+method, argument, reply, nil).Done:
		return *reply, done.Error
	case <-ctx.Done():
		return *new(Reply), fmt.Errorf("%s %v in the guest: %w", method, argument, ctx.Err())
	}
}

// Shell runs a script as the guest's root, outside any container. It stops at its first failure.
func (c *Cluster) Shell(ctx context.Context, script string) (string, error) {
	return call[string](ctx, c, "Shell", script)
}

// Read returns the guest's files that match a pattern, by path, without the space around their content.
func (c *Cluster) Read(ctx context.Context, pattern string) (map[string]string, error) {
	return call[map[string]string](ctx, c, "Read", pattern)
}

// Observe records the settings of the pods with those cgroup folders, and of their containers.
func (c *Cluster) Observe(ctx context.Context, pods []string) (observer.Snapshot, error) {
	return call[observer.Snapshot](ctx, c, "Observe", pods)
}

// ObserveHost records the settings that decide where the guest's own work runs.
func (c *Cluster) ObserveHost(ctx context.Context) (observer.Host, error) {
	return call[observer.Host](ctx, c, "ObserveHost", struct{}{})
}

// StartTrace begins to record what runs on those CPUs of the guest.
func (c *Cluster) StartTrace(ctx context.Context, cpus []int) error {
	_, err := call[struct{}](ctx, c, "StartTrace", cpus)
	return err
}

// StopTrace returns what has run there, beside the threads of a cgroup folder.
func (c *Cluster) StopTrace(ctx context.Context, cgroup string) (observer.Intrusions, error) {
	return call[observer.Intrusions](ctx, c, "StopTrace", cgroup)
}

// AllowDevices widens the device filter of a cgroup folder behind systemd's back.
func (c *Cluster) AllowDevices(ctx context.Context, folder string) error {
	_, err := call[struct{}](ctx, c, "AllowDevices", folder)
	return err
}

// AskIRQBalance sends a command to the guest's irqbalance.
func (c *Cluster) AskIRQBalance(ctx context.Context, command string) (string, error) {
	return call[string](ctx, c, "AskIRQBalance", command)
}

// Logs returns the end of every program's log, the guest's included, for the report of a failure.
func (c *Cluster) Logs() string {
	if c.guest == nil {
		return c.Cluster.Logs()
	}
	return c.Cluster.Logs() + c.GuestLogs(context.Background())
}

// GuestLogs returns the end of the logs of the guest's kubelet and runtime, or why it cannot.
func (c *Cluster) GuestLogs(ctx context.Context) string {
	logs, err := c.Shell(ctx, "tail -n 15 /var/log/*.log | cut -c -400")
	if err != nil {
		return err.Error()
	}
	return logs
}
