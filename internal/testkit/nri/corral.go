package nri

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"syscall"

	"github.com/corral-nri/corral/internal/daemon"
	"github.com/corral-nri/corral/internal/status"
	"github.com/corral-nri/corral/internal/status/socket"
)

// A Launcher runs corral until ctx ends. daemon.Run is one.
type Launcher func(ctx context.Context, options daemon.Options) error

// Binary launches a corral program, which logs to log, and ends it with a signal.
func Binary(path string, log io.Writer, signal syscall.Signal) Launcher {
	return func(ctx context.Context, o daemon.Options) error {
		updates := "direct"
		if o.ReplyOnly {
			updates = "reply"
		}
		cmd := exec.CommandContext(ctx, path, "run",
			"--config", o.Config,
			"--nri-socket", o.NRISocket,
			"--host-root", o.HostRoot,
			"--state-dir", o.StateDir,
			"--cdi-dir", o.CDIDir,
			"--updates", updates,
		)
		cmd.Stderr = log
		cmd.WaitDelay = Patience
		cmd.Cancel = func() error { return cmd.Process.Signal(signal) }
		err := cmd.Run()
		if ctx.Err() != nil && (signal == syscall.SIGKILL || errors.Is(err, context.Canceled)) {
			return nil
		}
		return err
	}
}

// Corral is one copy of corral on a runtime's host.
type Corral struct {
	daemon.Options
	r      *Runtime
	launch Launcher
	stop   func() error // nil unless it is launched
}

// NewCorral prepares a copy, with a state folder of its own and the host's pool file.
func (r *Runtime) NewCorral(launch Launcher) *Corral {
	c := &Corral{r: r, launch: launch, Options: daemon.Options{
		Config:    filepath.Join(r.Root, "etc/corral/pools.yaml"),
		NRISocket: r.Socket(),
		HostRoot:  r.Root,
		CDIDir:    r.CDIDir(),
		StateDir:  filepath.Join(r.Root, "var/lib/corral-"+strconv.Itoa(r.copies)),
	}}
	r.copies++
	if r.copies == 1 {
		c.Configure("pools: {}")
	}
	return c
}

// Configure replaces the pool file.
func (c *Corral) Configure(text string) {
	c.r.must(os.MkdirAll(filepath.Dir(c.Config), 0o755))
	c.r.must(os.WriteFile(c.Config+".new", []byte(text), 0o644))
	c.r.must(os.Rename(c.Config+".new", c.Config))
}

// Launch starts it, and does not wait.
func (c *Corral) Launch() {
	ctx, cancel := context.WithCancel(background)
	ended := make(chan error, 1)
	go func(options daemon.Options) { ended <- c.launch(ctx, options) }(c.Options)
	c.stop = func() error {
		cancel()
		return <-ended
	}
}

// Start launches it, and waits until it has synchronized.
func (c *Corral) Start() error {
	err := c.r.AwaitSync(func() error {
		c.Launch()
		return nil
	})
	if err != nil {
		return errors.Join(err, c.Stop())
	}
	return nil
}

// Stop ends it, if it runs, and returns how it ended.
func (c *Corral) Stop() error {
	if c.stop == nil {
		return nil
	}
	err := c.stop()
	c.stop = nil
	_ = c.r.Nudge() // fails if the runtime has yet to notice, and makes it notice
	return err
}

// Restart stops it, runs the steps while it is down, and starts it without its state folder.
func (c *Corral) Restart(steps ...func() error) error {
	err := c.Stop()
	err = errors.Join(err, os.RemoveAll(c.StateDir))
	for _, step := range steps {
		err = errors.Join(err, step())
	}
	return errors.Join(err, c.Start())
}

// Status asks it for its report.
func (c *Corral) Status() (*status.Report, error) {
	return socket.Client{StateDir: c.StateDir}.Report(background)
}

// AwaitStatus waits for a report that is as wanted.
func (c *Corral) AwaitStatus(wanted func(*status.Report) bool) error {
	return Eventually(func() error {
		report, err := c.Status()
		if err != nil {
			return err
		}
		if !wanted(report) {
			report.Machine = nil // too long to print
			return fmt.Errorf("the status is still %+v", report)
		}
		return nil
	})
}
