package cli

import (
	"errors"
	"fmt"
	"slices"

	"github.com/corral-nri/corral/internal/base/bitset"
	"github.com/corral-nri/corral/internal/noise"
	"github.com/corral-nri/corral/internal/status"
)

// watchedPod is the running containers of one pod whose noise is wanted: all exclusive, or all shared.
type watchedPod []status.Container

// choosePod leaves out a pod's shared containers if it has exclusive ones, since those are what it wants quiet.
func choosePod(report *status.Report, query string) (watchedPod, error) {
	if report.StandingBack != "" {
		return nil, errors.New("corral stands back on this node, so it knows no pod's CPUs: " + report.StandingBack)
	}
	var pod watchedPod
	for _, c := range report.Containers {
		if c.State != status.Running || !matches(query, c.FullName()) {
			continue
		}
		if len(pod) > 0 && c.PodUID != pod[0].PodUID {
			return nil, fmt.Errorf("%q matches both %s and %s; give one of those", query, pod[0].FullName(), c.FullName())
		}
		if report.Mode == status.DryRun {
			c.CPUs = bitset.From(report.Machine.Online).PreferWithin(c.Current)
			c.Exclusive = false
		}
		pod = append(pod, c)
	}
	if len(pod) == 0 {
		return nil, fmt.Errorf("no running container on this node matches %q; `corral status -o json` lists them", query)
	}
	if slices.ContainsFunc(pod, func(c status.Container) bool { return c.Exclusive }) {
		pod = slices.DeleteFunc(pod, func(c status.Container) bool { return !c.Exclusive })
	}
	return pod, nil
}

func (p watchedPod) subject() noise.Subject {
	s := noise.Subject{Namespace: p[0].Namespace, Pod: p[0].Pod, Pinned: p[0].Exclusive}
	for _, c := range p {
		s.Containers = append(s.Containers, c.Name)
		if s.Pinned {
			s.CPUs = s.CPUs.Or(c.ExclusiveCPUs)
			s.Idle = s.Idle.Or(c.Idle)
		} else {
			s.CPUs = s.CPUs.Or(c.CPUs)
		}
	}
	s.Idle = s.Idle.Minus(s.CPUs)
	return s
}

func (p watchedPod) settings(boot noise.Boot) noise.Settings {
	return noise.Settings{
		Isolate:        p.cpusWith("isolate"),
		Unbalanced:     p.cpusWith("balance"),
		IRQsAway:       p.cpusWith("irqs"),
		KernelWorkAway: p.cpusWith("kernelWork"),
		Failed:         p.failedKeys(),
		Boot:           boot,
	}
}

// cpusWith returns the CPUs for which a tuning key is set, whether or not it took effect.
func (p watchedPod) cpusWith(key string) (cpus bitset.Set) {
	for _, c := range p {
		if c.Tuning == nil || !c.Exclusive {
			continue
		}
		lacksIt := slices.ContainsFunc(c.Tuning.Lacks, func(l status.Lack) bool { return l.Key == key })
		if lacksIt || slices.Contains(c.Tuning.Has, key) {
			cpus = cpus.Or(c.ExclusiveCPUs).Or(c.Idle)
		}
	}
	return cpus
}

// failedKeys returns, for each tuning key, the CPUs on which it is set, but not in effect.
func (p watchedPod) failedKeys() map[string]bitset.Set {
	failed := map[string]bitset.Set{}
	for _, c := range p {
		if c.Tuning == nil {
			continue
		}
		for _, lack := range c.Tuning.Lacks {
			failed[lack.Key] = failed[lack.Key].Or(c.ExclusiveCPUs).Or(c.Idle)
		}
	}
	return failed
}

// lacks has a sentence for each tuning key that is set, but not in effect.
func (p watchedPod) lacks() (sentences []string) {
	for _, c := range p {
		if c.Tuning == nil {
			continue
		}
		for _, lack := range c.Tuning.Lacks {
			sentences = append(sentences, fmt.Sprintf("%s is set for %s, but not in effect: %s", lack.Key, c.Name, lack.Cause))
		}
	}
	return sentences
}

func (p watchedPod) checkUnchanged(report *status.Report, query string) error {
	now, err := choosePod(report, query)
	if err != nil || len(now) != len(p) {
		return errors.New("a container has stopped or started")
	}
	for i, c := range now {
		if c.ID != p[i].ID {
			return fmt.Errorf("the container %s has restarted", c.Name)
		}
	}
	if cpus := now.subject().CPUs; !cpus.Equal(p.subject().CPUs) {
		return fmt.Errorf("it now has CPU %s", cpus)
	}
	return nil
}

func containersOf(report *status.Report) (containers []noise.Container) {
	for _, c := range report.Containers {
		owner := noise.Owner{Namespace: c.Namespace, Pod: c.Pod, Container: c.Name}
		containers = append(containers, noise.Container{Owner: owner, ID: c.ID, PodUID: c.PodUID})
	}
	return containers
}
