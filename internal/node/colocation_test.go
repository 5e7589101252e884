package node

import (
	"testing"
	"time"

	"github.com/corral-nri/corral/allocator"
	"github.com/corral-nri/corral/config"
	"github.com/corral-nri/corral/internal/cgroup"
	"github.com/corral-nri/corral/internal/check"
	"github.com/corral-nri/corral/internal/machines"
	"github.com/corral-nri/corral/internal/status"
)

func TestPodIsEvictableOnlyIfItsAbsentContainersAreBatchToo(t *testing.T) {
	for key, want := range map[string]bool{"corral.nri.io/container.sidecar": false, "corral.nri.io/pod": true} {
		layout, _ := allocator.NewLayout(machines.Example(), config.Default())
		n := New(layout, nil)
		n.SetFacts(&status.Facts{Pods: map[string]*status.PodFacts{"p": {Requests: map[string]status.Amounts{"app": {}, "sidecar": {}}}}})
		pod := Pod{ID: "p", UID: "p", Annotations: map[string]string{key: config.ReclaimedPool}}
		_, err := n.Create(pod, Container{ID: "c", Name: "sidecar", Cgroup: cgroup.Path{Dir: "/p/c"}}, time.Time{})
		check.OK(t, err, n.Start("c", time.Time{}))
		check.Equal(t, key, n.Snapshot().Pods[0].Evictable, want)
	}
}
