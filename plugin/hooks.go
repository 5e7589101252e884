package plugin

import (
	"fmt"
	"runtime/debug"
	"time"

	"github.com/containerd/nri/pkg/api"
	"github.com/sirupsen/logrus"
	"golang.org/x/mod/semver"

	"github.com/corral-nri/corral/internal/control"
	"github.com/corral-nri/corral/internal/status"
	"github.com/corral-nri/corral/internal/target"
	"github.com/corral-nri/corral/internal/workload"
)

// hooks answers one connection's requests.
type hooks struct {
	*Plugin
	Controller *control.Controller // the one that is attached now
	nriVersion func() string
	runtime    status.Runtime
}

// end is deferred by every hook. A panic here has changed no state, so it fails only its request.
func (h *hooks) end(hook string, began time.Time, err *error) {
	if cause := recover(); cause != nil {
		*err = fmt.Errorf("corral failed in %s: %v", hook, cause)
		logrus.WithField("stack", string(debug.Stack())).Error(*err)
	} else if *err != nil {
		logrus.Warn(*err)
	}
	if h.Observe != nil {
		h.Observe(hook, time.Since(began), *err)
	}
	if h.Passive {
		*err = nil
	}
}

// podUpdatesSince is a version of NRI that has UpdatePodSandbox. One without it would drop a plugin that subscribes.
const podUpdatesSince = "v0.11.0"

// Configure subscribes to the hooks below. Every version of NRI has all but UpdatePodSandbox.
func (h *hooks) Configure(config, runtime, version string) (_ api.EventMask, err error) {
	defer h.end("configure", time.Now(), &err)
	h.runtime = status.Runtime{Name: runtime, Version: version, NRI: h.nriVersion()}
	if config != "" && h.Configured != nil {
		err = h.Configured([]byte(config))
	}
	events := api.MustParseEventMask("RunPodSandbox,StopPodSandbox,RemovePodSandbox,CreateContainer," +
		"PostCreateContainer,StartContainer,UpdateContainer,PostUpdateContainer,StopContainer,RemoveContainer")
	if semver.Compare(h.runtime.NRI, podUpdatesSince) >= 0 {
		events.Set(api.Event_UPDATE_POD_SANDBOX)
	}
	return events, err
}

func (h *hooks) Synchronize(pods []*api.PodSandbox, containers []*api.Container) (_ []*api.ContainerUpdate, err error) {
	defer h.end("synchronize", time.Now(), &err)
	sandboxes, seen := listOf(pods, containers)
	updates, err := h.Controller.Sync(h.runtime, sandboxes, seen)
	if err != nil {
		return nil, err
	}
	logrus.WithFields(logrus.Fields{
		"runtime":    h.runtime.Name + " " + h.runtime.Version,
		"pods":       len(pods),
		"containers": len(seen),
	}).Info("synchronized")
	if h.Synchronized != nil {
		h.Synchronized()
	}
	return neighbourUpdates(updates), nil
}

// unstarted describes a container that has yet to run, and defers the cost until it turns out to be unknown.
func unstarted(pod *workload.LivePod, c *api.Container) func() control.Seen {
	return func() control.Seen {
		seen := seenOf(pod, c)
		seen.Started = false
		return seen
	}
}

func (h *hooks) RunPodSandbox(pod *api.PodSandbox) (err error) {
	defer h.end("run-pod", time.Now(), &err)
	h.Controller.RunPod(podOf(pod))
	return nil
}

func (h *hooks) UpdatePodSandbox(pod *api.PodSandbox) (err error) {
	defer h.end("update-pod", time.Now(), &err)
	h.Controller.UpdatePod(pod.GetId())
	return nil
}

func (h *hooks) StopPodSandbox(pod *api.PodSandbox) (err error) {
	defer h.end("stop-pod", time.Now(), &err)
	h.Controller.StopPod(pod.GetId())
	return nil
}

func (h *hooks) CreateContainer(
	pod *api.PodSandbox, c *api.Container,
) (_ *api.ContainerAdjustment, _ []*api.ContainerUpdate, err error) {
	defer h.end("create", time.Now(), &err)
	spec := containerOf(c)
	spec.NoStarter = h.whyNoStarter()
	created, err := h.Controller.Create(podOf(pod), spec)
	if err != nil {
		return nil, nil, err
	}
	if h.Passive {
		logPlacement("would place", pod, c, &created.Target)
		return nil, nil, nil
	}
	if !created.Own.Empty() {
		logPlacement("granted", pod, c, &created.Target)
	}
	adjust := adjustmentOf(c, &created)
	err = h.adjustLaunch(adjust, c, &created)
	return adjust, neighbourUpdates(created.Others), err
}

func logPlacement(what string, pod *api.PodSandbox, c *api.Container, t *target.Target) {
	name := pod.GetNamespace() + "/" + pod.GetName() + "/" + c.GetName()
	logrus.WithFields(logrus.Fields{"container": name, "pool": t.Pool, "cpus": t.CPUs}).Info(what)
}

func (h *hooks) PostCreateContainer(pod *api.PodSandbox, c *api.Container) (err error) {
	defer h.end("post-create", time.Now(), &err)
	if !ended(c) {
		sandbox := podOf(pod)
		h.Controller.Created(sandbox, c.GetId(), unstarted(sandbox, c))
	}
	return nil
}

func (h *hooks) StartContainer(pod *api.PodSandbox, c *api.Container) (err error) {
	defer h.end("start", time.Now(), &err)
	if ended(c) {
		return nil
	}
	sandbox := podOf(pod)
	return h.Controller.Start(sandbox, c.GetId(), int(c.GetPid()), unstarted(sandbox, c))
}

func (h *hooks) StopContainer(c *api.Container) (_ []*api.ContainerUpdate, err error) {
	defer h.end("stop", time.Now(), &err)
	return neighbourUpdates(h.Controller.Stop(c.GetId())), nil
}

func (h *hooks) RemoveContainer(pod *api.PodSandbox, c *api.Container) (err error) {
	defer h.end("remove", time.Now(), &err)
	h.Controller.Remove(pod.GetId(), c.GetId())
	return nil
}
