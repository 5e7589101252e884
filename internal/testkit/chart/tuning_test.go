package chart

import (
	"fmt"
	"testing"

	"github.com/corral-nri/corral/internal/testkit/assert"
)

func TestOnlyHostTuningGivesTheDaemonItsRights(t *testing.T) {
	for on, want := range map[bool]string{false: "[]", true: "[SYS_ADMIN DAC_OVERRIDE SYS_NICE NET_ADMIN]"} {
		pod := render(t, fmt.Sprintf("daemon: {hostTuning: %t}", on)).daemonSet(t).Template.Spec
		daemon := pod.Containers[0]
		assert.Equal(t, "capabilities", fmt.Sprint(daemon.SecurityContext.Capabilities.Add), want)
		assert.Equal(t, "hostPID", pod.HostPID, on)
		writable := map[string]bool{}
		for _, mount := range daemon.VolumeMounts {
			writable[mount.MountPath] = !mount.ReadOnly
		}
		assert.Equal(t, "whether /sys is writable", writable["/host/sys"], on)
		assert.Equal(t, "whether /proc is writable", writable["/host/proc"], on)
	}
}
