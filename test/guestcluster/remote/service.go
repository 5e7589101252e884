// Package remote lets a test on the host look into the guest. Starting a program there costs the emulator
// far more than a call, so the common questions are calls.
package remote

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/corral-nri/corral/test/guestcluster/observer"
)

// Service is what the guest serves, by net/rpc.
type Service struct{}

// Shell runs a script that stops at its first failure. An error includes what it printed.
func (Service) Shell(script string, output *string) error {
	var stderr bytes.Buffer
	cmd := exec.Command("sh", "-ec", script)
	cmd.Stderr = &stderr
	stdout, err := cmd.Output()
	if err != nil {
		return fmt.Errorf("%s: %w: %s%s", script, err, stdout, &stderr)
	}
	*output = string(stdout)
	return nil
}

// Read returns the files that match a pattern, by path, without the space around their content.
// It leaves out those of processes and cgroups that end meanwhile.
func (Service) Read(pattern string, files *map[string]string) error {
	paths, err := filepath.Glob(pattern)
	if err != nil {
		return err
	}
	for _, path := range paths {
		content, err := os.ReadFile(path)
		if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ESRCH) || errors.Is(err, syscall.ENODEV) {
			continue
		}
		if err != nil {
			return err
		}
		(*files)[path] = strings.TrimSpace(string(content))
	}
	return nil
}

// Observe records the settings of the pods with those cgroup folders.
func (Service) Observe(pods []string, snapshot *observer.Snapshot) (err error) {
	*snapshot, err = observer.Record(pods)
	return err
}

// ObserveHost records the settings that decide where the host's own work runs.
func (Service) ObserveHost(_ struct{}, host *observer.Host) (err error) {
	*host, err = observer.RecordHost()
	return err
}

// StartTrace begins to record what runs on those CPUs.
func (Service) StartTrace(cpus []int, _ *struct{}) error { return observer.StartTrace(cpus) }

// StopTrace returns what has run there, beside the threads of a cgroup folder.
func (Service) StopTrace(cgroup string, intrusions *observer.Intrusions) (err error) {
	*intrusions, err = observer.StopTrace(cgroup)
	return err
}
