package webhook

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/corral-nri/corral/config"
	"github.com/corral-nri/corral/internal/kube/podspec"
	"github.com/corral-nri/corral/internal/request/cpupooler"
	"github.com/corral-nri/corral/internal/request/cpupooler/processes"
)

// Pooler is the settings of CPU-Pooler's webhook.
type Pooler struct {
	Enabled bool
	// SharedQuotasOnly leaves a container with exclusive CPUs without a CPU limit.
	SharedQuotasOnly bool
	// Starter is the host's corral-start, where the runtime is too old for corral to insert it.
	Starter string
}

func (p *Policy) replacesPooler() bool { return p.Pooler.Enabled && p.speaks(config.CPUPooler) }

// The volumes that the starter needs, and where a container has them.
const (
	starterVolume = "corral-start"
	starterPath   = "/opt/bin/process-starter"
	podinfoVolume = "corral-podinfo"
	podinfoPath   = "/.corral/podinfo"
)

// poolerUse is a container's limits of CPU-Pooler's resources.
type poolerUse struct {
	cpus, sharedMilli int64
	sharedPoolSize    int64 // in CPUs, the largest in any file
}

func (p *Policy) poolerUse(c *corev1.Container) (use poolerUse) {
	for name, limit := range c.Resources.Limits {
		threads := 1
		size := 0
		for _, file := range p.Files {
			if pool := cpupooler.PoolOf(file, string(name)); pool != nil {
				size = max(size, pool.CPUs.Size())
				if pool.AllThreads {
					threads = p.Threads(string(name))
				}
			}
		}
		switch cpupooler.ResourceType(string(name)) {
		case config.Exclusive:
			use.cpus += limit.Value() * int64(threads)
		case config.Shared:
			use.sharedMilli += limit.Value()
			use.sharedPoolSize = int64(size)
		}
	}
	return use
}

// milliLimit returns the container's CPU limit, or 0 to leave it alone.
func (p *Policy) milliLimit(use poolerUse) int64 {
	switch {
	case use.cpus == 0:
		return use.sharedMilli
	case p.Pooler.SharedQuotasOnly:
		return 0
	case use.sharedMilli == 0:
		return 1000*use.cpus + 100
	}
	return 1000 * (use.cpus + use.sharedPoolSize)
}

func (p *Policy) validateForPooler(pod *corev1.Pod) error {
	value, annotated := pod.Annotations[processes.Key]
	if !p.replacesPooler() || !annotated {
		return nil
	}
	limits := map[string]map[string]int64{}
	for i := range pod.Spec.Containers {
		c := &pod.Spec.Containers[i]
		limits[c.Name] = poolerLimits(c)
	}
	if err := cpupooler.Validate(value, limits); err != nil {
		return err
	}
	if len(listedContainers(pod)) > 0 {
		return nil
	}
	for i := range pod.Spec.Containers {
		c := &pod.Spec.Containers[i]
		if p.poolerUse(c).pinsCommand(c) {
			return nil
		}
	}
	return fmt.Errorf("annotation %s: it lists no container; list one, or remove it", processes.Key)
}

func poolerLimits(c *corev1.Container) map[string]int64 {
	limits := map[string]int64{}
	for name, limit := range c.Resources.Limits {
		if strings.HasPrefix(string(name), config.PoolerDomain) {
			limits[string(name)] = limit.Value()
		}
	}
	return limits
}

// listedContainers returns the names in a pod's process annotation, if it has a valid one.
func listedContainers(pod *corev1.Pod) map[string]bool {
	entries, _ := processes.Parse(pod.Annotations[processes.Key])
	listed := map[string]bool{}
	for _, entry := range entries {
		listed[entry.Container] = true
	}
	return listed
}

// pinsCommand reports whether CPU-Pooler's webhook wraps the container's command, even if it is not listed.
func (use poolerUse) pinsCommand(c *corev1.Container) bool { return use.cpus > 0 && c.Command != nil }

func (p *Policy) mutateForPooler(pod *corev1.Pod) (exclusive bool, err error) {
	if !p.replacesPooler() {
		return false, nil
	}
	if err := p.validateForPooler(pod); err != nil {
		return false, err
	}
	delete(pod.Annotations, cpupooler.ConfiguredAnnotation)
	listed := listedContainers(pod)
	inserted := false
	for i := range pod.Spec.Containers {
		c := &pod.Spec.Containers[i]
		use := p.poolerUse(c)
		if limit := p.milliLimit(use); limit > 0 {
			// Without the request, pools' CPUs are not charged to the node's own as well.
			podspec.Set(&c.Resources.Requests, corev1.ResourceCPU, resource.Quantity{})
			c.Resources.Limits[corev1.ResourceCPU] = *resource.NewMilliQuantity(limit, resource.DecimalSI)
		}
		if pools := cpupooler.PoolsValue(use.cpus > 0, use.sharedMilli > 0); pools != "" {
			setDefaultEnv(c, cpupooler.PoolsVariable, pools)
		}
		if listed[c.Name] || use.pinsCommand(c) {
			setDefaultEnv(c, processes.ContainerVariable, c.Name)
		}
		hasStarter := slices.Equal(c.Command, []string{starterPath})
		if listed[c.Name] && p.Pooler.Starter != "" && !hasStarter {
			insertStarter(c)
			inserted = true
		}
		exclusive = exclusive || use.cpus > 0
	}
	if inserted {
		addStarterVolumes(pod, p.Pooler.Starter)
	}
	return exclusive, nil
}

func setDefaultEnv(c *corev1.Container, name, value string) {
	if !slices.ContainsFunc(c.Env, func(v corev1.EnvVar) bool { return v.Name == name }) {
		c.Env = append(c.Env, corev1.EnvVar{Name: name, Value: value})
	}
}

func insertStarter(c *corev1.Container) {
	c.Command = []string{starterPath}
	setDefaultEnv(c, processes.PodinfoVariable, podinfoPath+"/annotations")
	c.VolumeMounts = append(c.VolumeMounts,
		corev1.VolumeMount{Name: podinfoVolume, MountPath: podinfoPath, ReadOnly: true},
		corev1.VolumeMount{Name: starterVolume, MountPath: starterPath, ReadOnly: true})
}

func addStarterVolumes(pod *corev1.Pod, hostPath string) {
	if slices.ContainsFunc(pod.Spec.Volumes, func(v corev1.Volume) bool { return v.Name == starterVolume }) {
		return
	}
	podinfo := corev1.Volume{Name: podinfoVolume}
	podinfo.DownwardAPI = &corev1.DownwardAPIVolumeSource{
		Items: []corev1.DownwardAPIVolumeFile{{
			Path:     "annotations",
			FieldRef: &corev1.ObjectFieldSelector{FieldPath: "metadata.annotations"},
		}},
	}
	starter := corev1.Volume{Name: starterVolume}
	starter.HostPath = &corev1.HostPathVolumeSource{Path: hostPath, Type: new(corev1.HostPathFile)}
	pod.Spec.Volumes = append(pod.Spec.Volumes, podinfo, starter)
}
