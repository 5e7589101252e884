// Package workload is plain data about pods and containers, in one form whether it comes from NRI,
// the API server or a manifest. That form is what the kubelet tells a runtime, since a node sees no more.
package workload

import (
	"slices"
	"strings"

	"github.com/corral-nri/corral/config"
	"github.com/corral-nri/corral/internal/workload/crio"
)

// Pod is one pod.
type Pod struct {
	UID, Namespace, Name string
	RuntimeHandler       string
	Labels, Annotations  map[string]string
	QoS                  config.QoS
	// Resources are the whole pod's, without its overhead. They are zero where the runtime does not say.
	Resources Resources
	CRIO      crio.Pod

	// The rest is known only from a spec: NRI shows one container at a time.

	Containers        []Container     // in their order of starting
	RequestedMilliCPU int64           // as the scheduler counts it
	Hugepages         map[int64]int64 // the most that its containers have at one time
	Affinity          *Affinity       // only of a manifest; in a cluster the scheduler sees to it
	ClaimUses         []ClaimUse      // only of a manifest
}

// Role is when a container runs.
type Role uint8

// The roles. NRI does not show them.
const (
	Main Role = iota
	// Init ends before the next container starts.
	Init
	// Sidecar starts among the init containers, and keeps running.
	Sidecar
)

// Container is one container of a pod.
type Container struct {
	Name string
	Role Role
	Resources
	Hugepages map[int64]int64  // page size to bytes
	Extended  map[string]int64 // its limits of extended resources, which NRI does not show
	Env       []string         // NAME=VALUE
	Program   string           // the first word of its command, if known
	Devices   Devices

	RequestedMilliCPU int64 // as the scheduler counts it; known only from a spec
}

// Getenv returns the value of one of the container's variables.
func (c *Container) Getenv(name string) (value string, set bool) {
	for _, variable := range slices.Backward(c.Env) {
		if key, value, _ := strings.Cut(variable, "="); key == name {
			return value, true
		}
	}
	return "", false
}

// ShowsPod reports whether a container has its whole pod's CPU figure. The only container of a pod does.
// So does each one without CPU figures in a pod with spec.resources: the kubelet gives it the pod's limit.
func (p *Pod) ShowsPod(c *Container) bool {
	pod, _ := p.Resources.CPURequest(p.QoS)
	own, _ := c.CPURequest(p.QoS)
	if pod == 0 || own < pod {
		return false
	}
	return own == pod || SharesOf(own) == SharesOf(p.Resources.LimitMilliCPU())
}
