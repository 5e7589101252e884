package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"k8s.io/utils/cpuset"

	"github.com/corral-nri/corral/test/lab"
	"github.com/corral-nri/corral/test/lab/cgroup"
)

const hostRoot = "host"

// twoCaches is this machine as a generated sysfs shows it, with its cores divided between two L3 caches.
type twoCaches struct {
	lab    *lab.Lab
	host   lab.Host
	caches [2]cpuset.CPUSet
}

func newTwoCaches(l *lab.Lab) (twoCaches, error) {
	host, err := lab.ReadHost()
	if err != nil {
		return twoCaches{}, err
	}
	if err := host.CheckRoom(); err != nil {
		return twoCaches{}, err
	}
	first := cpuset.New().Union(host.Cores[:len(host.Cores)/2]...)
	m := twoCaches{l, host, [2]cpuset.CPUSet{first, host.CPUs.Difference(first)}}
	// corral stands back unless it finds the kubelet's folder, which it looks for below the host's root.
	kubeletErr := os.MkdirAll(l.Path(hostRoot, l.KubeletDir()), 0o755)
	return m, errors.Join(kubeletErr, m.writeSysfs(), m.linkKernel())
}

func (m twoCaches) writeSysfs() error {
	files := map[string]string{"online": m.host.CPUs.String()}
	forEachCPU := func(cpus cpuset.CPUSet, name, text string) {
		for _, cpu := range cpus.List() {
			files[fmt.Sprintf("cpu%d/%s", cpu, name)] = text
		}
	}
	forEachCPU(m.host.CPUs, "topology/core_siblings_list", m.host.CPUs.String())
	for _, core := range m.host.Cores {
		forEachCPU(core, "topology/thread_siblings_list", core.String())
	}
	for _, cache := range m.caches {
		forEachCPU(cache, "cache/index3/level", "3")
		forEachCPU(cache, "cache/index3/shared_cpu_list", cache.String())
	}
	for name, text := range files {
		if err := m.lab.WriteFile(filepath.Join(hostRoot, "sys/devices/system/cpu", name), []byte(text)); err != nil {
			return err
		}
	}
	return nil
}

// linkKernel leaves the cgroups, the measurements and systemd's socket real.
func (m twoCaches) linkKernel() error {
	for _, dir := range []string{"/proc", "/run", "/sys/fs"} {
		if err := os.Symlink(dir, m.lab.Path(hostRoot, dir)); err != nil {
			return err
		}
	}
	return nil
}

// startCorral starts a corral that sees the two caches, and whose shared pool has that locality.
func (m twoCaches) startCorral(ctx context.Context, locality string) (*lab.Daemon, error) {
	const file = "pools.yaml"
	if err := m.lab.WriteFile(file, []byte("pools: {shared: {type: shared, locality: "+locality+"}}")); err != nil {
		return nil, err
	}
	return m.lab.StartCorral(ctx, "--config", m.lab.Path(file), "--host-root", m.lab.Path(hostRoot))
}

// waitNarrowed returns once each of the containers is on one cache.
func (m twoCaches) waitNarrowed(ctx context.Context, containers ...*lab.Container) error {
	for _, c := range containers {
		pid, err := c.Pid(ctx)
		if err != nil {
			return err
		}
		err = m.lab.Eventually(ctx, func(context.Context) error { return m.checkOnOneCache(pid) })
		if err != nil {
			status, askErr := m.lab.AskCorral(ctx, "status")
			return errors.Join(fmt.Errorf("%s: %w; corral's status:\n%s", c, err, status), askErr)
		}
	}
	return nil
}

func (m twoCaches) checkOnOneCache(pid int) error {
	cpus, err := cpusOf(pid)
	if err == nil && !slices.ContainsFunc(m.caches[:], cpus.Equals) {
		return fmt.Errorf("process %d is on CPUs %s, want one cache", pid, cpus)
	}
	return err
}

func cpusOf(pid int) (cpuset.CPUSet, error) {
	file, err := cgroup.CPUsFileOf(pid)
	if err != nil {
		return cpuset.New(), err
	}
	return cgroup.ReadCPUs(file)
}
