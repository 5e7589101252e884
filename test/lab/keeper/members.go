package main

import (
	"errors"
	"fmt"
	"os"
	"strconv"
	"time"
)

// namespace is the identity of the lab's network namespace. Its members are the
// lab's processes: daemons, shims and, where pods use the node's network, containers.
// A pid namespace would do the same job, but the systemd driver cannot work in one.
type namespace string

func namespaceOf(pid int, kind string) (namespace, error) {
	id, err := os.Readlink(fmt.Sprintf("/proc/%d/ns/%s", pid, kind))
	return namespace(id), err
}

// claimNamespace proves that the keeper is alone in namespaces made for it, so
// that whoever joins later was started by the lab.
func claimNamespace() (namespace, error) {
	for _, kind := range []string{"mnt", "net"} {
		own, ownErr := namespaceOf(os.Getpid(), kind)
		parents, parentsErr := namespaceOf(os.Getppid(), kind)
		if err := errors.Join(ownErr, parentsErr); err != nil {
			return "", err
		}
		if own == parents {
			return "", fmt.Errorf("not in a new %s namespace: only package lab starts the keeper", kind)
		}
	}
	ns, err := namespaceOf(os.Getpid(), "net")
	if err != nil {
		return "", err
	}
	others, err := ns.others()
	if err != nil {
		return "", err
	}
	if len(others) > 0 {
		return "", fmt.Errorf("the network namespace is already in use by pids %v", others)
	}
	return ns, nil
}

func (ns namespace) has(pid int) bool {
	theirs, err := namespaceOf(pid, "net")
	return err == nil && theirs == ns
}

// others lists the members besides the keeper.
func (ns namespace) others() ([]int, error) {
	entries, err := os.ReadDir("/proc")
	if err != nil {
		return nil, err
	}
	var pids []int
	for _, entry := range entries {
		if pid, err := strconv.Atoi(entry.Name()); err == nil && pid != os.Getpid() && ns.has(pid) {
			pids = append(pids, pid)
		}
	}
	return pids, nil
}

// killAll sweeps until no member is left, since one may fork during a sweep.
func (ns namespace) killAll() error {
	return retry(func() error {
		pids, err := ns.others()
		if err != nil || len(pids) == 0 {
			return err
		}
		for _, pid := range pids {
			ns.kill(pid)
		}
		return fmt.Errorf("pids %v are still alive", pids)
	})
}

// kill takes a handle first and checks membership second, so that a reused pid
// is never hit. What it fails to kill shows up in the next sweep.
func (ns namespace) kill(pid int) {
	process, err := os.FindProcess(pid)
	if err != nil {
		return
	}
	if ns.has(pid) {
		_ = process.Kill()
	}
	_ = process.Release()
}

// retry repeats a step that fails for as long as killed processes are still exiting.
func retry(step func() error) error {
	const patience, pause = time.Minute, 20 * time.Millisecond
	for start := time.Now(); ; time.Sleep(pause) {
		if err := step(); err == nil || time.Since(start) > patience {
			return err
		}
	}
}
