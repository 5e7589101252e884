package counters

import (
	"fmt"
	"path/filepath"

	"github.com/corral-nri/corral/internal/base/bitset"
	"github.com/corral-nri/corral/internal/noise"
)

// Watch takes a sample of the host under root each time that pause returns, and ends when that returns false.
func Watch(root string, cpus bitset.Set, pause func() (more bool)) (watch noise.Watch, err error) {
	threads := scanner{proc: filepath.Join(root, "proc"), tickless: ReadBoot(root).Tickless}
	// The first sample reads every file of every thread, so it is too slow to mark the start.
	if _, err := threads.sample(); err != nil {
		return watch, err
	}
	first, err := threads.sample()
	if err != nil {
		return watch, err
	}
	watch.Threads = noise.NewTally(cpus, first)
	watch.Start, err = readCPUs(threads.proc, cpus)
	if err != nil {
		return watch, err
	}
	if missing := cpus.Minus(watch.Start.Times.Online); !missing.Empty() {
		return watch, fmt.Errorf("%s/stat has no CPU %s", threads.proc, missing)
	}
	addSample := func() error {
		sample, err := threads.sample()
		watch.Threads.Add(sample)
		return err
	}
	for pause() {
		if err := addSample(); err != nil {
			return watch, err
		}
	}
	watch.End, err = readCPUs(threads.proc, cpus)
	if err != nil {
		return watch, err
	}
	return watch, addSample()
}
