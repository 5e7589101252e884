package cluster

import (
	"context"
	"fmt"
	"maps"
	"net/http"
	"strconv"

	"github.com/corral-nri/corral/test/lab"
)

const (
	// CPUDriver is the name of corral's driver for claims, and of its class.
	CPUDriver = "dra.cpu"

	cpuCapacity = CPUDriver + "/cpu"
	resourceAPI = "/apis/resource.k8s.io/v1"
)

// ClaimTemplate is a ResourceClaimTemplate for CPUs.
type ClaimTemplate struct {
	Name string
	CPUs int
	// Selector is a CEL expression that the CPUs' device must meet, or empty.
	Selector string
	// Beside is the class of a device that is claimed too, on the same NUMA node, or empty.
	Beside string
	// Options are corral's opaque config, or nil.
	Options map[string]string
}

// CreateClaimTemplate makes the template in a namespace.
func (c *Cluster) CreateClaimTemplate(ctx context.Context, namespace string, template ClaimTemplate) error {
	type object = map[string]any
	cores := object{
		"deviceClassName": CPUDriver,
		"capacity":        object{"requests": object{cpuCapacity: strconv.Itoa(template.CPUs)}},
	}
	if template.Selector != "" {
		cores["selectors"] = []object{{"cel": object{"expression": template.Selector}}}
	}
	requests := []object{{"name": "cores", "exactly": cores}}
	devices := object{}
	if template.Beside != "" {
		requests = append(requests, object{"name": "device", "exactly": object{"deviceClassName": template.Beside}})
		devices["constraints"] = []object{{"matchAttribute": "resource.kubernetes.io/numaNode"}}
	}
	if template.Options != nil {
		devices["config"] = []object{{"opaque": object{"driver": CPUDriver, "parameters": template.Options}}}
	}
	devices["requests"] = requests
	manifest := object{"metadata": object{"name": template.Name}, "spec": object{"spec": object{"devices": devices}}}
	return c.Do(ctx, http.MethodPost, resourceAPI+"/namespaces/"+namespace+"/resourceclaimtemplates", manifest, nil)
}

// CheckCPUDevices passes if the driver's slices have just those devices, each with that many CPUs.
func (c *Cluster) CheckCPUDevices(ctx context.Context, want map[string]int) error {
	var list struct {
		Items []struct {
			Spec struct {
				Devices []struct {
					Name     string
					Capacity map[string]struct {
						Value int `json:",string"`
					}
				}
			}
		}
	}
	if err := c.Get(ctx, resourceAPI+"/resourceslices?fieldSelector=spec.driver="+CPUDriver, &list); err != nil {
		return err
	}
	got := map[string]int{}
	for _, slice := range list.Items {
		for _, device := range slice.Spec.Devices {
			got[device.Name] = device.Capacity[cpuCapacity].Value
		}
	}
	if !maps.Equal(got, want) {
		return fmt.Errorf("the devices of %s are %v, want %v", CPUDriver, got, want)
	}
	return nil
}

// ClaimUID returns the UID of a ResourceClaim.
func (c *Cluster) ClaimUID(ctx context.Context, namespace, name string) (string, error) {
	var claim struct{ Metadata struct{ UID string } }
	err := c.Get(ctx, resourceAPI+"/namespaces/"+namespace+"/resourceclaims/"+name, &claim)
	return claim.Metadata.UID, err
}

// CPUDeviceOf returns the name of the device that has a CPU of this machine.
func CPUDeviceOf(cpu int) (string, error) {
	node, err := lab.NodeOf(cpu)
	return fmt.Sprintf("cpudevnuma%03s", node), err
}
