package lab

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"math"
	"strings"

	cri "k8s.io/cri-api/pkg/apis/runtime/v1"
)

const crictlConfig = "crictl.yaml"

// configureCrictl names both endpoints, or crictl would look for the host's runtime.
func (l *Lab) configureCrictl() error {
	return l.WriteFile(crictlConfig, fmt.Appendf(nil,
		"runtime-endpoint: unix://%[1]s\nimage-endpoint: unix://%[1]s\ntimeout: %.0[2]f\n",
		l.RuntimeSocket(), math.Ceil(l.Timeout.Seconds())))
}

// Crictl runs crictl against the lab's runtime, and returns its trimmed output.
func (l *Lab) Crictl(ctx context.Context, args ...string) (string, error) {
	output, err := l.Run(ctx, l.tool("crictl"), append([]string{"--config", l.Path(crictlConfig)}, args...)...)
	return strings.TrimSpace(output), err
}

// crictlClient drives the runtime as a person would.
type crictlClient struct{ lab *Lab }

// save writes a pod's or container's config, which crictl takes only as a file.
func (c crictlClient) save(config any) (path string, err error) {
	content, err := json.Marshal(config)
	if err != nil {
		return "", err
	}
	name := "configs/" + rand.Text() + ".json"
	return c.lab.Path(name), c.lab.WriteFile(name, content)
}

func (c crictlClient) do(ctx context.Context, args ...string) error {
	_, err := c.lab.Crictl(ctx, args...)
	return err
}

func (c crictlClient) runPod(ctx context.Context, pod *Pod) (string, error) {
	file, err := c.save(pod.config)
	if err != nil {
		return "", err
	}
	return c.lab.Crictl(ctx, "runp", "--runtime="+pod.RuntimeHandler, file)
}

func (c crictlClient) removePod(ctx context.Context, id string) error {
	return c.do(ctx, "rmp", "--force", id)
}

func (c crictlClient) create(ctx context.Context, pod *Pod, config *cri.ContainerConfig) (string, error) {
	podFile, err := c.save(pod.config)
	if err != nil {
		return "", err
	}
	file, err := c.save(config)
	if err != nil {
		return "", err
	}
	return c.lab.Crictl(ctx, "create", "--no-pull", pod.ID, file, podFile)
}

func (c crictlClient) start(ctx context.Context, id string) error { return c.do(ctx, "start", id) }

func (c crictlClient) update(ctx context.Context, id string, resources *cri.LinuxContainerResources) error {
	return c.do(ctx, "update",
		fmt.Sprint("--cpu-share=", resources.GetCpuShares()),
		fmt.Sprint("--cpu-period=", resources.GetCpuPeriod()),
		fmt.Sprint("--cpu-quota=", resources.GetCpuQuota()),
		fmt.Sprint("--memory=", resources.GetMemoryLimitInBytes()),
		"--cpuset-cpus="+resources.GetCpusetCpus(),
		id)
}

func (c crictlClient) exec(ctx context.Context, id string, command []string) (string, error) {
	return c.lab.Crictl(ctx, append([]string{"exec", "--sync", id}, command...)...)
}

func (c crictlClient) stop(ctx context.Context, id string) error { return c.do(ctx, "stop", id) }

func (c crictlClient) remove(ctx context.Context, id string) error { return c.do(ctx, "rm", id) }
