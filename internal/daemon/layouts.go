package daemon

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"sync"
	"time"

	"github.com/sirupsen/logrus"

	"github.com/corral-nri/corral/allocator"
	"github.com/corral-nri/corral/config"
	"github.com/corral-nri/corral/internal/filewatch"
	"github.com/corral-nri/corral/internal/status"
	"github.com/corral-nri/corral/internal/tune"
	"github.com/corral-nri/corral/topology"
)

const (
	// sysfs raises no inotify event, so hotplug is polled: one small file.
	hotplugEvery = time.Second
	// Hugepages and memory change more rarely, and cost a full read.
	rereadEvery = 5 * time.Minute
)

// layouts keeps the last good pool file laid on the machine as it is now.
type layouts struct {
	hostRoot, path string
	labels         map[string]string
	store          poolStore
	apply          func(*allocator.Layout)
	changed        func()

	mu        sync.Mutex
	current   *allocator.Layout
	source    string            // where that came from
	offered   *status.PoolFiles // by the agent, last
	rejected  error             // why the file on disk is not the one in force
	warnings  []string
	loadNotes config.Problems // the warnings about the file itself

	reloads, rejections uint64
}

func loadLayout(o Options) (*layouts, error) {
	machine, err := topology.Read(o.HostRoot)
	if err != nil {
		return nil, err
	}
	l := &layouts{
		hostRoot: o.HostRoot, path: o.Config, source: o.Config, labels: o.NodeLabels, store: poolStore(o.StateDir),
		apply: func(*allocator.Layout) {}, changed: func() {},
	}
	if l.path == "" {
		l.recall(machine)
		return l, nil
	}
	cfg, problems := config.LoadFor(l.path, l.labels)
	if err := l.accept(machine, cfg, problems); err != nil {
		return nil, fmt.Errorf("%s: %w", l.path, err)
	}
	return l, nil
}

// accept puts a pool file in force, unless it has an error.
func (l *layouts) accept(machine *topology.Machine, cfg *config.Config, problems config.Problems) error {
	if err := problems.Err(); err != nil {
		return err
	}
	layout, misfits := allocator.NewLayout(machine, cfg)
	if err := misfits.Err(); err != nil {
		return err
	}
	l.loadNotes = problems
	l.use(layout, misfits)
	return nil
}

func (l *layouts) use(layout *allocator.Layout, misfits config.Problems) {
	l.current, l.warnings = layout, nil
	for _, problems := range []config.Problems{l.loadNotes, misfits, tune.Unsupported(l.hostRoot, layout.Machine(), layout.Config())} {
		for _, p := range problems {
			l.warnings = append(l.warnings, p.String())
			logrus.WithField("file", layout.Config().File.Name).Warn(p)
		}
	}
	l.apply(layout)
	l.changed()
}

// configure takes the pool file that the runtime hands a pre-installed plugin.
func (l *layouts) configure(data []byte) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	cfg, problems := config.Parse(data)
	return l.accept(l.current.Machine(), cfg, problems)
}

func (l *layouts) reload() {
	l.mu.Lock()
	defer l.mu.Unlock()
	cfg, problems := config.LoadFor(l.path, l.labels)
	switch inForce := l.current.Config(); {
	case reflect.DeepEqual(cfg, inForce):
		l.rejected = nil
		return
	case cfg != nil && cfg.Empty && !inForce.Empty:
		l.rejected = errors.New("the file is empty, as it is while being rewritten; to go back to the defaults, write `pools: {}`")
	default:
		l.rejected = l.accept(l.current.Machine(), cfg, problems)
	}
	l.countReload(l.path)
}

func (l *layouts) countReload(source string) {
	defer l.changed()
	if log := logrus.WithField("file", source); l.rejected != nil {
		l.rejections++
		log.WithError(l.rejected).Error("the pool file is bad; the last good one stays")
	} else {
		l.reloads++
		log.Info("reloaded the pool file")
	}
}

// follow tracks the pool file and the hardware until ctx ends.
func (l *layouts) follow(ctx context.Context) {
	var watch sync.WaitGroup
	defer watch.Wait()
	if l.path != "" {
		watch.Go(func() { filewatch.Watch(ctx, l.path, l.reload) })
	}
	machine, lastRead, failing := l.machine(), time.Now(), false
	for ticks := time.Tick(hotplugEvery); ; {
		select {
		case <-ctx.Done():
			return
		case <-ticks:
		}
		if online, err := topology.ReadOnline(l.hostRoot); err == nil && online.Equals(machine.Online) && time.Since(lastRead) < rereadEvery {
			continue
		}
		// A read that crosses a hotplug can fail; the next tick tries again.
		now, err := topology.Read(l.hostRoot)
		if err != nil && !failing {
			logrus.WithError(err).Warn("cannot read the machine; keeping the last reading")
		}
		if failing = err != nil; failing {
			continue
		}
		if lastRead = time.Now(); !reflect.DeepEqual(now, machine) {
			machine = now
			l.setMachine(now)
		}
	}
}

func (l *layouts) machine() *topology.Machine {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.current.Machine()
}

// setMachine cannot be refused: where the pools no longer fit, it makes do.
func (l *layouts) setMachine(machine *topology.Machine) {
	logrus.WithField("online", machine.Online).Info("the machine has changed")
	l.mu.Lock()
	l.use(allocator.NewLayout(machine, l.current.Config()))
	retry, offered := l.rejected != nil, l.offered
	l.mu.Unlock()
	// The rejected file may suit the machine now.
	if retry && offered != nil {
		l.offer(offered)
	} else if retry && l.path != "" {
		l.reload()
	}
}

func (l *layouts) status() status.Config {
	l.mu.Lock()
	defer l.mu.Unlock()
	s := status.Config{Path: l.source, File: l.current.Config().File, Warnings: l.warnings, Reloads: l.reloads, Rejections: l.rejections}
	if l.rejected != nil {
		s.Error = l.rejected.Error()
	}
	return s
}
