// Package deviceplugin advertises a node's pools to the kubelet: corral's own as
// interchangeable tickets, and CPU-Pooler's as the CPUs themselves.
package deviceplugin

import (
	"fmt"
	"strconv"
	"strings"

	pluginapi "k8s.io/kubelet/pkg/apis/deviceplugin/v1beta1"
	"k8s.io/utils/cpuset"

	"github.com/corral-nri/corral/allocator"
	"github.com/corral-nri/corral/config"
	"github.com/corral-nri/corral/internal/bitset"
	"github.com/corral-nri/corral/internal/cpupooler"
	"github.com/corral-nri/corral/internal/kube/tickets"
)

// An offer is one pool as a resource.
type offer struct {
	layout *allocator.Layout
	pool   *config.Pool
}

func offers(layout *allocator.Layout) map[string]*offer {
	all := map[string]*offer{}
	for i := range layout.Config().Pools {
		if p := &layout.Config().Pools[i]; p.Resource != "" {
			all[p.Resource] = &offer{layout, p}
		} else if tickets.Counted(p) && layout.Config().Pooler == nil {
			all[tickets.Resource(p.Name)] = &offer{layout, p}
		}
	}
	return all
}

func (o *offer) namesCPUs() bool { return o.pool.Resource != "" && o.pool.Type == config.Exclusive }

func (o *offer) devices() (devices []*pluginapi.Device) {
	machine := o.layout.Machine()
	listed := o.pool.CPUs.Intersection(machine.Online)
	if o.namesCPUs() {
		for _, cpu := range listed.List() {
			device := &pluginapi.Device{ID: strconv.Itoa(cpu), Health: pluginapi.Healthy}
			for _, node := range machine.Nodes {
				if node.CPUs.Contains(cpu) {
					device.Topology = &pluginapi.TopologyInfo{Nodes: []*pluginapi.NUMANode{{ID: int64(node.ID)}}}
				}
			}
			devices = append(devices, device)
		}
		return devices
	}
	count := 1000 * listed.Size()
	if o.pool.Resource == "" {
		count = tickets.Capacity(o.layout, o.pool)
	}
	for id := range count {
		devices = append(devices, &pluginapi.Device{ID: strconv.Itoa(id), Health: pluginapi.Healthy})
	}
	return devices
}

func cpusOf(ids []string) (cpuset.CPUSet, error) {
	cpus, err := bitset.Parse(strings.Join(ids, ","))
	return cpus.CPUSet(), err
}

// prefer steers the kubelet's choice of CPUs. No answer leaves the choice to it.
func (o *offer) prefer(r *pluginapi.ContainerPreferredAllocationRequest) (ids []string) {
	available, err := cpusOf(r.AvailableDeviceIDs)
	kept, keptErr := cpusOf(r.MustIncludeDeviceIDs)
	if !o.namesCPUs() || err != nil || keptErr != nil {
		return nil
	}
	cpus, _ := o.layout.Prefer(available, kept, int(r.AllocationSize))
	for _, cpu := range cpus.List() {
		ids = append(ids, strconv.Itoa(cpu))
	}
	return ids
}

// environment is what CPU-Pooler's plugin gives a container. Tickets give nothing.
func (o *offer) environment(ids []string) (map[string]string, error) {
	if o.pool.Resource == "" {
		return nil, nil
	} else if !o.namesCPUs() {
		return map[string]string{cpupooler.SharedVariable: o.pool.CPUs.String()}, nil
	}
	cpus, err := cpusOf(ids)
	if err != nil {
		return nil, fmt.Errorf("the devices of %s: %w", o.pool.Resource, err)
	}
	claim, err := cpupooler.NewClaim(o.layout, cpupooler.Devices{o.pool.Resource: bitset.From(cpus)})
	return map[string]string{cpupooler.ExclusiveVariable: claim.Exclusive.String()}, err
}
