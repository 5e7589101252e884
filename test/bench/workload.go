package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	cri "k8s.io/cri-api/pkg/apis/runtime/v1"

	"github.com/corral-nri/corral/test/lab"
)

func exclusivePod(name string) lab.PodSpec {
	return lab.PodSpec{Name: name, Request: lab.CPU, Annotations: map[string]string{"corral.nri.io/pod": "exclusive"}}
}

func reclaimed(spec lab.PodSpec) lab.PodSpec {
	spec.Annotations = map[string]string{"corral.nri.io/pod": "batch"}
	return spec
}

// startColocated starts corral with a reclaimed pool, and more of a pool file.
func startColocated(ctx context.Context, l *lab.Lab, more string) (*lab.Daemon, error) {
	const file = "pools.yaml"
	if err := l.WriteFile(file, []byte("pools: {batch: {type: reclaimed}}\n"+more)); err != nil {
		return nil, err
	}
	return l.StartCorral(ctx, "--config", l.Path(file))
}

// weighLikeKubelet sets the weights above the pods, which decide who runs first.
func weighLikeKubelet(l *lab.Lab, host lab.Host, burstable lab.MilliCPU) error {
	node := uint64((lab.MilliCPU(host.CPUs.Size()) * lab.CPU).Shares())
	return errors.Join(
		l.Cgroup.Create(node, 0), // It stands where a node's kubepods does.
		l.Cgroup.Child("kubepods").Create(node, 0),
		l.Cgroup.Child("kubepods", "burstable").Create(uint64(burstable.Shares()), 0),
	)
}

// runAlone starts a pod with one container, which has the pod's whole request.
func runAlone(ctx context.Context, l *lab.Lab, spec lab.PodSpec, probeArgs ...string) (*lab.Container, error) {
	pod, err := l.RunPod(ctx, spec)
	if err != nil {
		return nil, err
	}
	return pod.Run(ctx, lab.ContainerSpec{Name: "app", Args: probeArgs, Resources: lab.Resources{Request: spec.Request}})
}

// checkPinned keeps a run in which corral did nothing from passing for a fast one.
func checkPinned(ctx context.Context, want bool, subject, neighbour *lab.Container) error {
	own, ownErr := subject.Placement(ctx)
	theirs, theirErr := neighbour.Placement(ctx)
	if err := errors.Join(ownErr, theirErr); err != nil {
		return err
	}
	pinned := len(own.CPUs) == 1 && !slices.Contains(theirs.CPUs, own.CPUs[0])
	if pinned != want {
		return fmt.Errorf("%s is on CPUs %v and %s on %v; want it exclusive: %t",
			subject, own.CPUs, neighbour, theirs.CPUs, want)
	}
	return nil
}

// askProbe runs a command of the probe in a container, and returns its report.
func askProbe[T any](ctx context.Context, l *lab.Lab, c *lab.Container, args ...string) (report T, err error) {
	command := append([]string{"/probe"}, args...)
	response, err := l.CRI.ExecSync(ctx, &cri.ExecSyncRequest{ContainerId: c.ID, Cmd: command})
	if err != nil {
		return report, err
	}
	if response.GetExitCode() != 0 {
		return report, fmt.Errorf("%s failed in %s: %s", command, c, response.GetStderr())
	}
	err = json.Unmarshal(response.GetStdout(), &report)
	return report, err
}
