// Package observer records the settings of containers and of the host, and traces what runs on a pod's CPUs.
// It asks the kernel and systemd, and never corral.
package observer

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
)

// Kind says where a setting is kept.
type Kind string

// The kinds of settings.
const (
	File     Kind = "file"     // a writable file of the cgroup
	Property Kind = "property" // of the systemd unit that owns the cgroup
	Device   Kind = "device"   // what a process in the cgroup may do with a device
)

// Setting is one value of a pod's or a container's cgroup.
type Setting struct {
	// Unit is the name of the cgroup's folder, which under the systemd driver is also its unit's.
	Unit string
	Kind Kind
	Name string
}

// Snapshot holds all settings of some pods, and of their containers.
type Snapshot map[Setting]string

// measuredFiles can be written, but say what the processes do, and not how they are set up.
var measuredFiles = []string{
	"cgroup.procs", "cgroup.threads", "memory.peak", "memory.swap.peak",
	"cpu.pressure", "io.pressure", "irq.pressure", "memory.pressure",
}

// measuredProperties are the same, or follow from other settings.
var measuredProperties = []string{
	"CPUUsageNSec", "MemoryCurrent", "MemoryAvailable", "TasksCurrent",
	"IOReadBytes", "IOReadOperations", "IOWriteBytes", "IOWriteOperations",
	"EffectiveCPUs", "EffectiveMemoryNodes", "DropInPaths",
}

// Record reads the settings of the pods with those cgroup folders, and of all their containers.
func Record(pods []string) (Snapshot, error) {
	snapshot := Snapshot{}
	var units []string
	for _, pod := range pods {
		containers, err := filepath.Glob(filepath.Join(pod, "*.scope"))
		if err != nil {
			return nil, err
		}
		for _, folder := range append(containers, pod) {
			units = append(units, filepath.Base(folder))
			if err := snapshot.addFiles(folder); err != nil {
				return nil, err
			}
		}
		for _, folder := range containers {
			if err := snapshot.addDevices(folder); err != nil {
				return nil, err
			}
		}
	}
	return snapshot, snapshot.addProperties(units)
}

func (s Snapshot) addFiles(folder string) error {
	entries, err := os.ReadDir(folder)
	if err != nil {
		return err
	}
	for _, entry := range entries {
		info, err := entry.Info()
		if err != nil {
			return err
		}
		if !isSetting(info) {
			continue
		}
		content, err := os.ReadFile(filepath.Join(folder, entry.Name()))
		if err != nil {
			return err
		}
		s[Setting{filepath.Base(folder), File, entry.Name()}] = strings.TrimSpace(string(content))
	}
	return nil
}

func isSetting(file fs.FileInfo) bool {
	const readWrite = 0o600
	return !file.IsDir() && file.Mode()&readWrite == readWrite && !slices.Contains(measuredFiles, file.Name())
}

func (s Snapshot) addProperties(units []string) error {
	output, err := exec.Command("systemctl", append([]string{"show", "--all"}, units...)...).Output()
	if err != nil {
		return fmt.Errorf("systemctl show: %w", err)
	}
	paragraphs := strings.Split(strings.TrimSpace(string(output)), "\n\n")
	if len(paragraphs) != len(units) {
		return errors.New("systemctl show did not print one paragraph for each unit")
	}
	for i, paragraph := range paragraphs {
		for name, value := range parseProperties(paragraph) {
			s[Setting{units[i], Property, name}] = value
		}
	}
	return nil
}

// parseProperties sorts the lists, such as DeviceAllow and After, which systemd prints in no fixed order.
func parseProperties(paragraph string) map[string]string {
	lines := map[string][]string{}
	for line := range strings.Lines(paragraph) {
		name, value, _ := strings.Cut(strings.TrimSpace(line), "=")
		words := strings.Fields(value)
		slices.Sort(words)
		lines[name] = append(lines[name], strings.Join(words, " "))
	}
	properties := map[string]string{}
	for name, values := range lines {
		if !slices.Contains(measuredProperties, name) {
			slices.Sort(values)
			properties[name] = strings.Join(values, "; ")
		}
	}
	return properties
}
