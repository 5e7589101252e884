package chart

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"

	"github.com/corral-nri/corral/internal/testkit/assert"
)

func TestTheDeviceClassIsOnlyForAClusterThatHasTheKind(t *testing.T) {
	const (
		name    = "DeviceClass/dra.cpu"
		hasKind = "--api-versions=resource.k8s.io/v1/DeviceClass"
	)
	class := get[resourcev1.DeviceClass](t, render(t, "", hasKind), name)
	assert.Equal(t, "its selector", class.Spec.Selectors[0].CEL.Expression, `device.driver == "dra.cpu"`)
	assert.Equal(t, "without the kind", render(t, "")[name], "")
	assert.Equal(t, "when it is not wanted", render(t, "deviceClass: false", hasKind)[name], "")
}

func TestTheDriversSocketsAreWhereTheKubeletLooks(t *testing.T) {
	spec := render(t, "kubeletDir: /data/kubelet").daemonSet(t).Template.Spec
	onHost := map[string]*corev1.HostPathVolumeSource{}
	for _, volume := range spec.Volumes {
		onHost[volume.Name] = volume.HostPath
	}
	var inPlace []string
	for _, mount := range spec.Containers[1].VolumeMounts {
		if source := onHost[mount.Name]; source != nil && source.Path == mount.MountPath && !mount.ReadOnly {
			inPlace = append(inPlace, mount.MountPath)
		}
	}
	assert.Equal(t, "the agent's writable folders", inPlace,
		[]string{"/var/lib/kubelet/device-plugins", "/data/kubelet/plugins/dra.cpu", "/data/kubelet/plugins_registry"})
}
