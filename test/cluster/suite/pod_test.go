//go:build cluster

package suite

import (
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"

	"github.com/corral-nri/corral/test/cluster"
)

// pod is the part of a Pod that the tests read.
type pod struct {
	Metadata struct {
		Name, UID   string
		Annotations map[string]string
	}
	Spec struct {
		NodeName   string
		Containers []struct{ Resources resources }
	}
	Status struct {
		Phase, QOSClass   string
		ContainerStatuses []struct {
			Name, ContainerID string
			RestartCount      int
			Resources         resources
			State             struct{ Running *struct{} }
		}
	}
}

type resources struct{ Requests, Limits map[string]string }

func (p pod) checkRunning() error {
	if p.Status.Phase != "Running" {
		return fmt.Errorf("pod %s is %s", p.Metadata.Name, p.Status.Phase)
	}
	for _, c := range p.Status.ContainerStatuses {
		if c.State.Running == nil {
			return fmt.Errorf("%s/%s is not running", p.Metadata.Name, c.Name)
		}
	}
	return nil
}

// create makes a pod, and returns its name.
func (e *env) create(manifest object) string {
	e.t.Helper()
	var made pod
	e.ok(e.Do(e.ctx, http.MethodPost, e.path("pods"), manifest, &made))
	return made.Metadata.Name
}

// run is create, and returns once the pod's containers run.
func (e *env) run(manifest object) string {
	e.t.Helper()
	name := e.create(manifest)
	e.waitRunning(name)
	return name
}

func (e *env) pod(name string) (p pod) {
	e.t.Helper()
	e.ok(e.Get(e.ctx, e.path("pods", name), &p))
	return p
}

func (e *env) podsOf(namespace, selector string) []pod {
	e.t.Helper()
	var list struct{ Items []pod }
	e.ok(e.Get(e.ctx, "/api/v1/namespaces/"+namespace+"/pods?labelSelector="+url.QueryEscape(selector), &list))
	return list.Items
}

func (e *env) waitRunning(name string) {
	e.t.Helper()
	e.eventually(func() error { return e.pod(name).checkRunning() })
}

// remove returns once the pod is gone.
func (e *env) remove(name string) {
	e.t.Helper()
	e.ok(e.Do(e.ctx, http.MethodDelete, e.path("pods", name), nil, nil))
	e.eventually(func() error {
		return equal("gone", errors.Is(e.Get(e.ctx, e.path("pods", name), nil), cluster.ErrNotFound), true)
	})
}

// resize changes the resources of the container "app" in place.
func (e *env) resize(name string, to object) error {
	patch := object{"spec": object{"containers": []object{{"name": "app", "resources": to}}}}
	_, err := e.try("patch", "pod", name, "--subresource=resize", "--patch", patch.String())
	return err
}

// resizeLimits returns once the kubelet reports the new limits in force. Only the memory limit shows
// that: for a container without a quota, the kubelet goes on reporting the old CPU limit.
func (e *env) resizeLimits(name, cpu, memory string) {
	e.t.Helper()
	e.ok(e.resize(name, object{"limits": object{"cpu": cpu, "memory": memory}}))
	e.eventually(func() error {
		limits := e.pod(name).Status.ContainerStatuses[0].Resources.Limits
		return equal("the memory limit", limits["memory"], memory)
	})
}

type event struct {
	Type, Reason, Message, ReportingComponent string
	Source                                    struct{ Component string }
}

// event waits for an event about a pod of the test's, or a node, whose message has that text.
func (e *env) event(kind, name, reason, text string) (found event) {
	e.t.Helper()
	path := e.path("events")
	if kind == "Node" {
		path = "/api/v1/events"
	}
	path += fmt.Sprintf("?fieldSelector=involvedObject.kind=%s,involvedObject.name=%s", kind, name)
	e.eventually(func() error {
		var list struct{ Items []event }
		e.ok(e.Get(e.ctx, path, &list))
		for _, found = range list.Items {
			if found.Reason == reason && strings.Contains(found.Message, text) {
				return nil
			}
		}
		return fmt.Errorf("%s has no %s event with %q among %+v", name, reason, text, list.Items)
	})
	return found
}
