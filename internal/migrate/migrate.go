// Package migrate works out how corral takes a node over from the kubelet's
// static CPU manager. It does no I/O.
package migrate

import (
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/corral-nri/corral/allocator"
	"github.com/corral-nri/corral/config"
	"github.com/corral-nri/corral/topology"
)

// Kubelet is what a migration needs of the kubelet. The tags are its config file's keys.
type Kubelet struct {
	CPUPolicy      string            `yaml:"cpuManagerPolicy"`
	CPUOptions     map[string]string `yaml:"cpuManagerPolicyOptions"`
	MemoryPolicy   string            `yaml:"memoryManagerPolicy"`
	TopologyPolicy string            `yaml:"topologyManagerPolicy"`
	TopologyScope  string            `yaml:"topologyManagerScope"`
	ReservedCPUs   string            `yaml:"reservedSystemCPUs"`
	KubeReserved   map[string]string `yaml:"kubeReserved"`
	SystemReserved map[string]string `yaml:"systemReserved"`

	ConfigFile  string             `yaml:"-"`
	CPUState    Checkpoint         `yaml:"-"`
	MemoryState Checkpoint         `yaml:"-"`
	Pods        map[string]PodName `yaml:"-"` // by UID, which is all that a checkpoint has
}

// PodName identifies a pod to a person.
type PodName struct{ Namespace, Name string }

// option reports whether an option of the static policy is on.
func (k Kubelet) option(name string) bool {
	on, _ := strconv.ParseBool(k.CPUOptions[name])
	return on
}

func (k Kubelet) staticMemory() bool {
	return isStatic(k.MemoryPolicy) || isStatic(k.MemoryState.Policy)
}

func isStatic(policy string) bool { return strings.EqualFold(policy, "static") }

// Migration is the JSON of `corral doctor --migrate`.
type Migration struct {
	PoolFile    string   `json:"poolFile"`
	Containers  []Holder `json:"containers"` // those that the kubelet has pinned
	Shared      Move     `json:"shared"`     // all the others
	Differences []string `json:"differences"`
	Steps       []string `json:"steps"`
	StepsBack   []string `json:"stepsBack"`
}

// Plan returns the pool file that does what the kubelet does, and what comes of switching to it.
func Plan(m *topology.Machine, k Kubelet) (*Migration, error) {
	if !isStatic(k.CPUPolicy) && !isStatic(k.CPUState.Policy) {
		return nil, errors.New("found no kubelet with the static CPU manager policy, so there is nothing to migrate; if it runs, run this as root, with the node's --host-root")
	}
	pins, err := k.CPUState.pins()
	if err != nil {
		return nil, fmt.Errorf("%s: %w", k.CPUState.Path, err)
	}
	reserved, doubts, err := reservedCPUs(m, k, pins)
	if err != nil {
		return nil, err
	}
	plan := &Migration{PoolFile: poolFile(k, reserved), Steps: steps(k), StepsBack: stepsBack(k)}
	cfg, problems := config.Parse([]byte(plan.PoolFile))
	if cfg != nil {
		var layout *allocator.Layout
		if layout, problems = allocator.NewLayout(m, cfg); problems.Err() == nil {
			plan.Containers, plan.Shared = adopt(layout, pins, k.Pods)
		}
	}
	if err := problems.Err(); err != nil {
		return nil, fmt.Errorf("the kubelet's settings do not suit this machine: %w", err)
	}
	plan.Differences = append(differences(m, k), doubts...)
	return plan, nil
}
