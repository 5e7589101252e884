package main

import (
	"fmt"
	"time"
)

func (r *runtime) residentMiB() (float64, error) {
	time.Sleep(time.Second) // lets background work end
	stat, err := r.stat()
	return float64(stat.ResidentMemory()) / (1 << 20), err
}

func benchMemory(s *setup) error {
	const churn, readings, target = 100_000, 5, 20
	root, err := newHost(s)
	if err != nil {
		return err
	}
	pods := busyNode(250)
	if err := writeCgroups(root, pods); err != nil {
		return err
	}
	noop, err := startRuntime(s, pods, s.noopPlugin)
	if err != nil {
		return err
	}
	defer noop.close()
	baseline, err := noop.residentMiB()
	if err != nil {
		return err
	}
	corral, err := startRuntime(s, pods, s.corralOn(root))
	if err != nil {
		return err
	}
	defer corral.close()

	var resident []float64
	for n := 0; n <= churn; n++ {
		if n%(churn/readings) == 0 {
			mib, err := corral.residentMiB()
			if err != nil {
				return err
			}
			resident = append(resident, mib)
		}
		cpus := 0
		if n%50 == 0 { // each of these rewrites 450 cgroups, twice
			cpus = 2
		}
		if _, _, err := corral.cycle(newPod(len(pods)+n, cpus)); err != nil {
			return err
		}
	}
	fmt.Printf("resident memory, 250 containers: %.1f MiB\n    a plugin that does nothing: %.1f MiB; ratio %.2f; target at most %d MiB: %s\n",
		resident[0], baseline, resident[0]/baseline, target, verdict(resident[0] <= target))
	fmt.Printf("    after each 20,000 of 100,000 creates and removes: %.1f MiB; target flat (within 5%%): %s\n",
		resident[1:], verdict(resident[readings] <= 1.05*resident[1]))
	return nil
}
