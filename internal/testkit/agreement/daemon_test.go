package agreement

import (
	"context"
	"os"
	"path/filepath"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/corral-nri/corral/allocator"
	"github.com/corral-nri/corral/config"
	"github.com/corral-nri/corral/internal/control"
	"github.com/corral-nri/corral/internal/daemon"
	"github.com/corral-nri/corral/internal/host/devices"
	"github.com/corral-nri/corral/internal/request"
	"github.com/corral-nri/corral/internal/request/all"
	"github.com/corral-nri/corral/internal/status"
	"github.com/corral-nri/corral/internal/testkit/assert"
	"github.com/corral-nri/corral/internal/testkit/nri"
	"github.com/corral-nri/corral/internal/testkit/sysfs"
	"github.com/corral-nri/corral/plugin"
	"github.com/corral-nri/corral/topology"
)

// A node is the daemon's plugin and controller, behind the model runtime.
type node struct {
	*nri.Runtime
	t          *testing.T
	kubelet    kubelet
	layout     *allocator.Layout
	controller *control.Controller
}

func newRuntime(t *testing.T, m *topology.Machine, flavor nri.Flavor) *nri.Runtime {
	root, err := nri.TempRoot()
	assert.OK(t, err)
	t.Cleanup(func() { assert.OK(t, os.RemoveAll(root)) })
	assert.OK(t, sysfs.Write(root, m))
	r, err := nri.New(root, flavor)
	assert.OK(t, err)
	t.Cleanup(r.Close)
	return r
}

// newNode connects a controller to an empty runtime, until the test ends.
func newNode(t *testing.T, r *nri.Runtime, layout *allocator.Layout, k kubelet) *node {
	n := &node{Runtime: r, t: t, kubelet: k, layout: layout}
	n.controller = control.New(layout, control.Options{Resolver: all.Sources, HostRoot: r.Root})
	starter := filepath.Join(r.Root, "corral-start")
	assert.OK(t, os.WriteFile(starter, nil, 0o755))
	corral := r.NewCorral(func(ctx context.Context, o daemon.Options) error {
		go n.controller.Run(ctx)
		return (&plugin.Plugin{Controller: n.controller, Socket: o.NRISocket, Starter: starter}).Serve(ctx)
	})
	assert.OK(t, corral.Start())
	t.Cleanup(func() { assert.OK(t, corral.Stop()) })
	return n
}

// A creation is what the daemon made of one container.
type creation struct {
	request.Resolved
	tuning  config.Tuning
	refusal string
}

// run starts a stored pod as a kubelet would, and removes it again. It returns
// a creation for each container that was tried, and the report after the last.
func (n *node) run(pod *corev1.Pod) ([]creation, *status.Report) {
	if n.layout.Config().DevicePools {
		n.assignDevices(pod)
	}
	sandbox, err := n.RunPod(n.kubelet.sandbox(pod))
	assert.OK(n.t, err)
	var creations []creation
	for i, spec := range containersOf(pod) {
		c, err := sandbox.Run(n.kubelet.container(pod, spec))
		if err != nil {
			creations = append(creations, n.refusalOf(c, err))
			if blocksTheRest(pod, i) {
				break
			}
			continue
		}
		creations = append(creations, n.creationOf(c))
		if runsToItsEnd(pod, i) {
			assert.OK(n.t, c.Stop())
		}
	}
	report := n.controller.Report()
	assert.OK(n.t, sandbox.Remove())
	return creations, report
}

func (n *node) assignDevices(pod *corev1.Pod) {
	text, err := checkpoint(pod)
	assert.OK(n.t, err)
	file := filepath.Join(n.Root, devices.CheckpointFile)
	assert.OK(n.t, os.MkdirAll(filepath.Dir(file), 0o755))
	assert.OK(n.t, os.WriteFile(file+".new", text, 0o644))
	assert.OK(n.t, os.Rename(file+".new", file))
}

func (n *node) refusalOf(c *nri.Container, err error) creation {
	for _, refusal := range n.controller.View().Refusals {
		if refusal.PodUID == c.Pod.UID && refusal.Container == c.Name {
			assert.Mentions(n.t, err, refusal.Message)
			return creation{refusal: refusal.Message}
		}
	}
	n.t.Fatalf("%s failed, and was not refused: %v", c, err)
	return creation{}
}

func (n *node) creationOf(c *nri.Container) creation {
	for _, pod := range n.controller.View().Pods {
		for _, placed := range pod.All() {
			if placed.ID == c.ID {
				resolved := request.Resolved{Request: placed.Grant.Request(), Origin: placed.Origin, QoS: *placed.QoS}
				return creation{Resolved: resolved, tuning: placed.Tuning}
			}
		}
	}
	n.t.Fatalf("the daemon does not know %s", c)
	return creation{}
}
