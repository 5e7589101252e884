package guestcluster

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/corral-nri/corral/test/cluster"
)

// GPUDriver is the name of the test driver, and of its class.
const GPUDriver = "gpu.example.com"

// gpuObjects have the attribute under the name that NVIDIA's driver gives it.
const gpuObjects = `
apiVersion: resource.k8s.io/v1
kind: DeviceClass
metadata: {name: ` + GPUDriver + `}
spec:
  selectors:
    - cel: {expression: 'device.driver == "` + GPUDriver + `"'}
---
apiVersion: resource.k8s.io/v1
kind: ResourceSlice
metadata: {name: ` + GPUDriver + `}
spec:
  driver: ` + GPUDriver + `
  nodeName: ` + Node + `
  pool: {name: ` + Node + `, generation: 1, resourceSliceCount: 1}
  devices:
    - name: gpu-0
      attributes:
        resource.kubernetes.io/numaNode: {int: 1}
`

// StartGPUDriver runs the test driver in the guest, and publishes its one device, which is on NUMA node 1.
// It returns the function that takes both away. A restart of the kubelet withdraws the device.
func (c *Cluster) StartGPUDriver(ctx context.Context) (stop func() error, err error) {
	const program = "gpudriver"
	if err := c.copyIn(program, filepath.Join(c.ToolDir, program)); err != nil {
		return nil, err
	}
	pid, err := c.Shell(ctx, fmt.Sprintf(`
		cp %[1]s /corral/gpudriver
		GOMAXPROCS=1 /corral/gpudriver %[2]s >/var/log/gpudriver.log 2>&1 &
		echo $!`, c.Path(program), GPUDriver))
	if err != nil {
		return nil, err
	}
	stop = func() error {
		_, killErr := c.Shell(ctx, fmt.Sprintf(`
			kill %s
			rm /corral/gpudriver /var/lib/kubelet/plugins_registry/%s.sock`, strings.TrimSpace(pid), GPUDriver))
		_, deleteErr := c.Kubectl(ctx, "delete", "--ignore-not-found", "deviceclass,resourceslice", GPUDriver)
		return errors.Join(killErr, deleteErr)
	}
	return stop, c.Apply(ctx, cluster.Namespace, gpuObjects)
}
