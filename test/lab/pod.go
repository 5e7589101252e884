package lab

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/google/uuid"
	cri "k8s.io/cri-api/pkg/apis/runtime/v1"

	"github.com/corral-nri/corral/test/lab/cgroup"
)

// PodSpec describes a pod. Only the name is required.
type PodSpec struct {
	Name        string
	Namespace   string
	Annotations map[string]string
	Labels      map[string]string
	// RuntimeHandler is empty for the runtime's default.
	RuntimeHandler string
	// BestEffort puts the pod where the kubelet puts one without requests or limits.
	BestEffort bool
	// Request and Limit are the sums over the containers, which the kubelet
	// puts on the pod's cgroup. If they are equal, the pod is Guaranteed.
	Request, Limit MilliCPU
}

// Pod is a running sandbox.
type Pod struct {
	PodSpec
	ID     string
	Cgroup cgroup.Group

	lab    *Lab
	config *cri.PodSandboxConfig
}

// RunPod does what the kubelet would: it makes the pod's cgroup, then starts its sandbox.
func (l *Lab) RunPod(ctx context.Context, spec PodSpec) (*Pod, error) {
	spec.Namespace = cmp.Or(spec.Namespace, "default")
	uid := uuid.NewString()
	parent := l.Cgroup.Child("kubepods")
	shares := spec.Request.Shares()
	if spec.BestEffort {
		parent = parent.Child("besteffort")
		shares = LeastShares
		if err := parent.Create(LeastShares, 0); err != nil {
			return nil, err
		}
	} else if spec.Limit == 0 || spec.Limit != spec.Request {
		parent = parent.Child("burstable")
	}
	pod := &Pod{PodSpec: spec, Cgroup: parent.Child("pod" + uid), lab: l}
	if err := pod.Cgroup.Create(uint64(shares), spec.Limit.Quota()); err != nil {
		return nil, err
	}
	pod.config = &cri.PodSandboxConfig{
		Metadata:     &cri.PodSandboxMetadata{Name: spec.Name, Namespace: spec.Namespace, Uid: uid},
		Annotations:  spec.Annotations,
		Labels:       spec.Labels,
		LogDirectory: l.Path("pods", uid),
		Linux: &cri.LinuxPodSandboxConfig{
			CgroupParent:    pod.Cgroup.Path(),
			SecurityContext: &cri.LinuxSandboxSecurityContext{NamespaceOptions: namespaceOptions()},
		},
	}
	var err error
	pod.ID, err = l.client.runPod(ctx, pod)
	if err != nil {
		return nil, fmt.Errorf("run pod %s: %w", spec.Name, err)
	}
	return pod, nil
}

// namespaceOptions takes the node's network, which is the lab's: it needs no
// CNI, and it is how the keeper recognizes the lab's processes.
func namespaceOptions() *cri.NamespaceOption {
	return &cri.NamespaceOption{Network: cri.NamespaceMode_NODE, Pid: cri.NamespaceMode_CONTAINER}
}

// Remove stops and removes the pod with all its containers.
func (p *Pod) Remove(ctx context.Context) error {
	if err := p.lab.client.removePod(ctx, p.ID); err != nil {
		return err
	}
	return p.Cgroup.Remove()
}

// PausePid returns the process of the pod's pause container.
func (p *Pod) PausePid(ctx context.Context) (int, error) {
	response, err := p.lab.CRI.PodSandboxStatus(ctx, &cri.PodSandboxStatusRequest{PodSandboxId: p.ID, Verbose: true})
	if err != nil {
		return 0, err
	}
	return pidFrom(response.GetInfo())
}

// pidFrom reads the verbose part of a CRI status.
func pidFrom(verbose map[string]string) (int, error) {
	info, err := decode[struct {
		Pid int `json:"pid"`
	}](verbose["info"])
	if err == nil && info.Pid == 0 {
		return 0, errors.New("the runtime reports no process")
	}
	return info.Pid, err
}
