package uninstall

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/corral-nri/corral/config"
	"github.com/corral-nri/corral/internal/kube/client"
	"github.com/corral-nri/corral/internal/kube/mark"
	"github.com/corral-nri/corral/internal/request/native"
)

const (
	componentLabel = "app.kubernetes.io/component"
	standIn        = "stand-in"
)

// releasePod has the daemon's mounts and rights, so it can do the work itself if the daemon is down.
func releasePod(daemon *corev1.Pod) *corev1.Pod {
	return besideDaemon(daemon, "release", "--host-root", "--state-dir", "--nri-socket", "--kubelet-dir")
}

// standInPod outlives the chart. With its node as its controller, it goes with the node, and holds up no drain.
func standInPod(daemon *corev1.Pod, node *corev1.Node) *corev1.Pod {
	pod := besideDaemon(daemon, standIn, "--host-root", "--state-dir", "--nri-socket")
	pod.OwnerReferences = client.ControlledBy(node)
	pod.Spec.RestartPolicy = corev1.RestartPolicyOnFailure
	// Only so can it tell which of a host's runtimes has the socket, and end at once if that one checks no mark.
	pod.Spec.HostPID = true
	c := &pod.Spec.Containers[0]
	c.Args = append(c.Args, "--replaces="+string(daemon.UID))
	if c.SecurityContext != nil && c.SecurityContext.Capabilities != nil {
		c.SecurityContext.Capabilities.Add = nil
	}
	return pod
}

// besideDaemon makes a pod that runs a command of corral's, with those of the daemon's flags.
// It has no priority, with which the kubelet of a full node would evict another pod for it.
func besideDaemon(daemon *corev1.Pod, command string, flags ...string) *corev1.Pod {
	spec := daemon.Spec.DeepCopy()
	c := spec.Containers[0]
	args := slices.DeleteFunc(c.Args, func(arg string) bool {
		flag, _, hasValue := strings.Cut(arg, "=")
		return !hasValue || !slices.Contains(flags, flag)
	})
	volumes := slices.DeleteFunc(spec.Volumes, func(volume corev1.Volume) bool {
		mountsIt := func(mount corev1.VolumeMount) bool { return mount.Name == volume.Name }
		return !slices.ContainsFunc(c.VolumeMounts, mountsIt)
	})
	return &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{
			GenerateName: "corral-" + command + "-",
			Labels:       map[string]string{"app.kubernetes.io/name": "corral", componentLabel: command},
			Annotations:  map[string]string{mark.Tolerant: "true", native.PodKey: config.SharedPool},
		},
		Spec: corev1.PodSpec{
			NodeName:                     spec.NodeName,
			RestartPolicy:                corev1.RestartPolicyNever,
			HostNetwork:                  true, // it uses no network, so it should wait for none
			HostPID:                      spec.HostPID,
			ServiceAccountName:           spec.ServiceAccountName,
			AutomountServiceAccountToken: new(false),
			EnableServiceLinks:           new(false),
			ImagePullSecrets:             spec.ImagePullSecrets,
			SecurityContext:              spec.SecurityContext,
			Tolerations:                  spec.Tolerations,
			Volumes:                      volumes,
			Containers: []corev1.Container{{
				Name:                     command,
				Image:                    c.Image,
				ImagePullPolicy:          c.ImagePullPolicy,
				Command:                  []string{"corral", command},
				Args:                     args,
				VolumeMounts:             c.VolumeMounts,
				SecurityContext:          c.SecurityContext,
				TerminationMessagePolicy: corev1.TerminationMessageFallbackToLogsOnError,
			}},
		},
	}
}
