//go:build cluster

package suite

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/corral-nri/corral/test/cluster"
	"github.com/corral-nri/corral/test/guestcluster"
	"github.com/corral-nri/corral/test/lab"
)

// object is any part of a manifest.
type object map[string]any

// resources make a container Guaranteed.
func resources(cpu string) object {
	amounts := object{"cpu": cpu, "memory": "64Mi"}
	return object{"requests": amounts, "limits": amounts}
}

// sharedCPU is the size of a Guaranteed container in the shared pool. The emulator makes runc
// need seconds of CPU time, so under a small limit a container would take minutes to start.
const sharedCPU = "900m"

// container runs the probe.
func container(name, cpu string) object {
	return object{"name": name, "image": lab.Image, "resources": resources(cpu)}
}

// burstable requests half of the memory that it may use.
func burstable(name string) object {
	return object{"name": name, "image": lab.Image, "resources": object{
		"requests": object{"cpu": "100m", "memory": "32Mi"},
		"limits":   object{"cpu": "2", "memory": "64Mi"},
	}}
}

// bestEffort asks for nothing.
func bestEffort(name string) object { return object{"name": name, "image": lab.Image} }

// podOf asks corral for pool for its container "app", unless pool is empty.
// It has the host's network and no token, which spares the emulator most of a pod's start.
func podOf(name, pool string, containers ...object) object {
	annotations := object{}
	if pool != "" {
		annotations["corral.nri.io/container.app"] = pool
	}
	return object{
		"metadata": object{"name": name, "annotations": annotations},
		"spec": object{
			"containers":                    containers,
			"nodeSelector":                  object{"kubernetes.io/hostname": guestcluster.Node},
			"hostNetwork":                   true,
			"automountServiceAccountToken":  false,
			"terminationGracePeriodSeconds": 1,
		},
	}
}

// pod is the part of a Pod that the tests read.
type pod struct {
	Metadata struct {
		Namespace, Name, UID string
		CreationTimestamp    time.Time
	}
	Status struct {
		Phase, QOSClass, Message string
		ContainerStatuses        []containerStatus
		InitContainerStatuses    []containerStatus
		ResourceClaimStatuses    []struct{ ResourceClaimName string }
	}
}

type containerStatus struct {
	Name, ContainerID string
	Ready             bool
	RestartCount      int
	Resources         struct{ Limits map[string]string }
	State             struct {
		Waiting struct{ Reason, Message string }
	}
}

func (p pod) containers() []containerStatus {
	return slices.Concat(p.Status.InitContainerStatuses, p.Status.ContainerStatuses)
}

func (p pod) container(name string) containerStatus {
	for _, c := range p.containers() {
		if c.Name == name {
			return c
		}
	}
	return containerStatus{}
}

func (p pod) checkReady() error {
	if p.Status.Phase != "Running" {
		return fmt.Errorf("pod %s is %s %s", p.Metadata.Name, p.Status.Phase, p.Status.Message)
	}
	for _, c := range p.Status.ContainerStatuses {
		if !c.Ready {
			return fmt.Errorf("%s/%s is not ready", p.Metadata.Name, c.Name)
		}
	}
	return nil
}

// slice is the pod's unit, as the kubelet names it.
func (p pod) slice() string {
	name := "pod" + strings.ReplaceAll(p.Metadata.UID, "-", "_") + ".slice"
	if p.Status.QOSClass == "Guaranteed" {
		return "kubepods-" + name
	}
	return "kubepods-" + strings.ToLower(p.Status.QOSClass) + "-" + name
}

// scope is a container's unit.
func (p pod) scope(container string) string {
	return "cri-containerd-" + strings.TrimPrefix(p.container(container).ContainerID, "containerd://") + ".scope"
}

// cgroup is the pod's folder.
func (p pod) cgroup() string {
	parent := "/sys/fs/cgroup/kubepods.slice/"
	if p.Status.QOSClass != "Guaranteed" {
		parent += "kubepods-" + strings.ToLower(p.Status.QOSClass) + ".slice/"
	}
	return parent + p.slice()
}

func (p pod) cgroupOf(container string) string { return p.cgroup() + "/" + p.scope(container) }

func (p pod) path() string {
	return "/api/v1/namespaces/" + p.Metadata.Namespace + "/pods/" + p.Metadata.Name
}

// create makes a pod, and does not wait for it.
func (e *env) create(manifest object) (made pod) {
	e.t.Helper()
	e.ok(e.Do(e.ctx, http.MethodPost, e.path("pods"), manifest, &made))
	return made
}

// run returns the pod once its containers run.
func (e *env) run(manifest object) pod {
	e.t.Helper()
	return e.waitPod(e.create(manifest), pod.checkReady)
}

func (e *env) refresh(p pod) (now pod) {
	e.t.Helper()
	e.ok(e.Get(e.ctx, p.path(), &now))
	return now
}

// waitPod returns the pod as it is once it passes the check.
func (e *env) waitPod(p pod, check func(pod) error) pod {
	e.t.Helper()
	e.eventually(func() error {
		p = e.refresh(p)
		return check(p)
	})
	return p
}

// remove returns once the pod is gone.
func (e *env) remove(p pod) {
	e.t.Helper()
	e.ok(e.Do(e.ctx, http.MethodDelete, p.path(), nil, nil))
	e.waitGone(p)
}

// removeAll returns once all of the scenario's pods are gone.
func (e *env) removeAll() {
	e.t.Helper()
	e.eventually(func() error {
		var pods struct{ Items []pod }
		e.ok(e.Do(e.ctx, http.MethodDelete, e.path("pods"), nil, &pods))
		return equal("the number of pods", len(pods.Items), 0)
	})
}

func (e *env) waitGone(p pod) {
	e.t.Helper()
	e.eventually(func() error {
		return equal(p.Metadata.Name+" is gone", errors.Is(e.Get(e.ctx, p.path(), nil), cluster.ErrNotFound), true)
	})
}

// resize changes the resources of the container "app" in place, and does not wait.
func (e *env) resize(p pod, to object) {
	e.t.Helper()
	patch, err := json.Marshal(object{"spec": object{"containers": []object{{"name": "app", "resources": to}}}})
	e.ok(err)
	_, err = e.Kubectl(e.ctx, "patch", "pod", "--namespace", p.Metadata.Namespace, p.Metadata.Name,
		"--subresource=resize", "--patch", string(patch))
	e.ok(err)
}

// requireUndisturbed requires that the pods still run the containers that they did.
func (e *env) requireUndisturbed(pods ...pod) {
	e.t.Helper()
	for _, before := range pods {
		now := e.refresh(before)
		e.ok(equal("the phase of "+now.Metadata.Name, now.Status.Phase, "Running"))
		for _, c := range before.containers() {
			e.ok(equal("the ID of "+now.Metadata.Name+"/"+c.Name, now.container(c.Name).ContainerID, c.ContainerID))
		}
	}
}
