package lab

import (
	"context"
	"fmt"

	cri "k8s.io/cri-api/pkg/apis/runtime/v1"
)

// directClient calls CRI as the kubelet does, with no process to start for each call.
type directClient struct{ runtime cri.RuntimeServiceClient }

func (c directClient) runPod(ctx context.Context, pod *Pod) (string, error) {
	request := &cri.RunPodSandboxRequest{Config: pod.config, RuntimeHandler: pod.RuntimeHandler}
	response, err := c.runtime.RunPodSandbox(ctx, request)
	return response.GetPodSandboxId(), err
}

func (c directClient) removePod(ctx context.Context, id string) error {
	if _, err := c.runtime.StopPodSandbox(ctx, &cri.StopPodSandboxRequest{PodSandboxId: id}); err != nil {
		return err
	}
	_, err := c.runtime.RemovePodSandbox(ctx, &cri.RemovePodSandboxRequest{PodSandboxId: id})
	return err
}

func (c directClient) create(ctx context.Context, pod *Pod, config *cri.ContainerConfig) (string, error) {
	request := &cri.CreateContainerRequest{PodSandboxId: pod.ID, Config: config, SandboxConfig: pod.config}
	response, err := c.runtime.CreateContainer(ctx, request)
	return response.GetContainerId(), err
}

func (c directClient) start(ctx context.Context, id string) error {
	_, err := c.runtime.StartContainer(ctx, &cri.StartContainerRequest{ContainerId: id})
	return err
}

func (c directClient) update(ctx context.Context, id string, resources *cri.LinuxContainerResources) error {
	request := &cri.UpdateContainerResourcesRequest{ContainerId: id, Linux: resources}
	_, err := c.runtime.UpdateContainerResources(ctx, request)
	return err
}

func (c directClient) exec(ctx context.Context, id string, command []string) (string, error) {
	response, err := c.runtime.ExecSync(ctx, &cri.ExecSyncRequest{ContainerId: id, Cmd: command})
	if code := response.GetExitCode(); code != 0 {
		return "", fmt.Errorf("%q exited with status %d: %s", command, code, response.GetStderr())
	}
	return string(response.GetStdout()), err
}

func (c directClient) stop(ctx context.Context, id string) error {
	_, err := c.runtime.StopContainer(ctx, &cri.StopContainerRequest{ContainerId: id})
	return err
}

func (c directClient) remove(ctx context.Context, id string) error {
	_, err := c.runtime.RemoveContainer(ctx, &cri.RemoveContainerRequest{ContainerId: id})
	return err
}
