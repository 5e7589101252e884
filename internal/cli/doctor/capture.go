package doctor

import (
	"slices"

	"github.com/corral-nri/corral/config"
	"github.com/corral-nri/corral/internal/host/kubelet"
	"github.com/corral-nri/corral/internal/status"
)

// CheckCapture runs the checks that a node's record can answer. It connects to nothing. pools may be nil.
func CheckCapture(paths status.Paths, pools *config.Config) []Finding {
	h := newHost(paths.HostRoot)
	settings := kubelet.Read(kubelet.Source{HostRoot: paths.HostRoot, Dir: paths.KubeletDir})
	partial := check("host").warn("this is a capture, which shows nothing of the runtime, the daemon or rival managers",
		"run `corral doctor` on the node for those")
	return slices.Concat(
		[]Finding{partial, checkCgroups(h.cgroupVersion(), pools)},
		checkKubelet(settings),
		checkPools(h, pools, nil),
		checkBoot(h, pools, nil),
		checkFiles(settings.Unread),
	)
}
