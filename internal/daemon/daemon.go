// Package daemon is `corral run`: it wires a controller to the runtime, the pool file, the hardware
// and the status socket, and decides when this copy of corral acts.
package daemon

import (
	"context"
	"errors"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/corral-nri/corral/internal/daemon/metrics"
	"github.com/corral-nri/corral/internal/status"
	"github.com/corral-nri/corral/internal/workload"
	"github.com/corral-nri/corral/plugin"
)

// headStart lets the copy that acts get a shared state folder and port, if two copies start together.
const headStart = 500 * time.Millisecond

// Options are the flags of `corral run`.
type Options struct {
	Config     string
	NodeLabels map[string]string // which choose among several pool files
	NodeName   string
	Starter    string
	NRISocket  string
	HostRoot   string
	KubeletDir string
	StateDir   string
	CDIDir     string
	Instance   string
	Listen     string
	PodSeries  bool
	ReplyOnly  bool
	DryRun     bool
	AwaitPools bool
	TakeOver   bool
}

type daemon struct {
	Options
	started time.Time
	layouts *layouts
	metrics *metrics.Metrics // nil without Listen
	trimmer *trimmer

	// life ends the background work, the servers included.
	life       context.Context
	background sync.WaitGroup
	ending     func() bool // reports whether it has been told to stop
	wake       chan struct{}
	// interruptions are run between two connections.
	interruptions chan func(context.Context)

	// These change under mu, and may be read without it.
	term       atomic.Pointer[term]
	connection atomic.Pointer[plugin.Connection] // nil until it is synchronized

	// claims keeps the controller's claims and their files in step, and is taken after mu. No term ends while it
	// is held, so the next finds every file, also in another copy.
	claims sync.Mutex

	mu         sync.Mutex // is taken before the locks of the layouts, the connection and the controller
	lock       *nodeLock
	succession succession
	retired    bool // by a release or by its end, so its mode stays
	facts      *workload.Facts

	socket      net.Listener // nil while another copy has the status socket
	socketFault error        // why the state folder does not take the socket
	port        net.Listener // nil while another copy has it
}

// newDaemon returns a daemon in standby, which must be closed after life has ended.
func newDaemon(life context.Context, options Options) (*daemon, error) {
	layouts, err := loadLayout(options)
	if err != nil {
		return nil, err
	}
	d := &daemon{
		Options:       options,
		started:       time.Now(),
		layouts:       layouts,
		trimmer:       newTrimmer(),
		life:          life,
		wake:          make(chan struct{}, 1),
		interruptions: make(chan func(context.Context)),
		lock:          newNodeLock(options.NRISocket),
	}
	d.followLayouts()
	if options.Listen != "" {
		d.metrics = metrics.New(d.report, metrics.Options{PodSeries: options.PodSeries})
	}
	d.beginTerm(role{mode: status.Standby})
	return d, nil
}

// Run serves the node until ctx ends.
func Run(ctx context.Context, options Options) error {
	// The controller outlasts ctx, for the requests that come while the connection is closing.
	life, end := context.WithCancel(context.WithoutCancel(ctx))
	defer end()
	d, err := newDaemon(life, options)
	if err != nil {
		return err
	}
	defer d.close(end)
	d.ending = func() bool { return ctx.Err() != nil }
	if err := d.open(); err != nil {
		return err
	}
	d.background.Go(func() { d.layouts.follow(life) })
	d.background.Go(func() { d.trimmer.run(life) })
	return d.stayConnected(ctx)
}

// open takes what is free of the lock, the status socket and the port.
func (d *daemon) open() error {
	d.mu.Lock()
	defer d.mu.Unlock()
	if !d.DryRun {
		d.enrol()
		err := d.lock.try()
		switch {
		case errors.Is(err, errLocked):
			d.logStandby()
			time.Sleep(headStart)
		case err != nil:
			return err
		}
	}
	d.assumeRole()
	return d.openServers()
}

// close stops all writing, and gives up the lock last, so that a successor finds the port free.
func (d *daemon) close(endLife context.CancelFunc) {
	d.mu.Lock()
	d.retired = true
	d.term.Load().end()
	d.mu.Unlock()
	endLife()
	d.background.Wait()
	d.mu.Lock()
	defer d.mu.Unlock()
	d.claims.Lock() // a closed server does not wait for its handlers
	defer d.claims.Unlock()
	d.lock.release()
}

func (d *daemon) report() *status.Report {
	t := d.term.Load()
	revision := t.controller.Revision.Current() // first, so that a change in between is not missed
	report := t.controller.Report()
	report.Revision = revision
	report.Mode = t.mode
	report.StandingBack = t.standingBack
	report.Config = d.layouts.status()
	report.Started = d.started
	report.Node = d.NodeName
	report.Instance = d.Instance
	report.Paths = status.Paths{HostRoot: d.HostRoot, NRISocket: d.NRISocket, KubeletDir: d.KubeletDir}
	connection := d.connection.Load()
	if connection != nil && t.listens() {
		report.Connected = true
		report.Runtime = connection.Runtime()
	}
	return report
}
