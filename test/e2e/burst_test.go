package e2e

import (
	"testing"

	"github.com/corral-nri/corral/test/lab"
	"github.com/corral-nri/corral/test/lab/cgroup"
)

func TestKernelBurstFollowsAResize(t *testing.T) {
	n := poolFileNode(t, "colocation: {burst: {kernelPercent: 100}}\n")
	pod := n.pod(lab.PodSpec{Name: "web", Request: 100, Limit: 800})
	n.needKnob(cgroup.Burst, pod)
	web := n.run(pod, "app", lab.Resources{Request: 100, Limit: 800})
	n.eventuallyKnobs(web, cgroup.Values{cgroup.Quota: 80_000, cgroup.Burst: 80_000}, nil)

	// The kernel refuses a quota below the burst, so the burst has to fall first.
	n.ok(web.Update(t.Context(), lab.Resources{Request: 100, Limit: 400}))
	n.eventuallyKnobs(web, cgroup.Values{cgroup.Quota: 40_000, cgroup.Burst: 40_000}, nil)

	n.release()
	n.eventuallyKnobs(web, cgroup.Values{cgroup.Quota: 40_000, cgroup.Burst: 0}, cgroup.Values{cgroup.Burst: 0})
}
