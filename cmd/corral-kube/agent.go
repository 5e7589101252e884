package main

import (
	"context"
	"fmt"
	"runtime"
	"runtime/debug"
	"slices"

	"github.com/spf13/cobra"

	"github.com/corral-nri/corral/internal/base/suggest"
	"github.com/corral-nri/corral/internal/kube/agent"
	"github.com/corral-nri/corral/internal/kube/agent/deviceplugin"
	"github.com/corral-nri/corral/internal/kube/client"
	"github.com/corral-nri/corral/internal/request/volcano"
	"github.com/corral-nri/corral/internal/status/socket"
)

func agentCommand() *cobra.Command {
	var o agent.Options
	const short = "Serve one node's daemon and kubelet"
	cmd := connected("agent", short, func(ctx context.Context, api *client.Client) error {
		if !slices.Contains(volcano.Policies, o.TopologyPolicy) {
			return fmt.Errorf("--topology-policy: %s", suggest.Fix(o.TopologyPolicy, volcano.Policies))
		}
		runtime.GOMAXPROCS(2) // Go's own memory grows with the machine otherwise
		debug.SetGCPercent(50)
		return agent.Run(ctx, api, o)
	})
	flags := cmd.Flags()
	flags.StringVar(&o.Node, "node", "", "this node's name")
	flags.StringVar(&o.Instance, "instance", "", "act only while the daemon of this --instance acts")
	flags.StringVar(&o.StateDir, "state-dir", socket.DefaultStateDir,
		"the daemon's folder, which has its status socket")
	flags.Var(&o.Pools, "pools", "the ConfigMap of pool files")
	flags.StringVar(&o.DevicePluginDir, "device-plugin-dir", deviceplugin.DefaultDir,
		"the kubelet's folder of device plugins")
	flags.StringVar(&o.PodResourcesDir, "pod-resources-dir", "/var/lib/kubelet/pod-resources",
		"the folder of the kubelet's pod resources socket")
	flags.StringVar(&o.KubeletDir, "kubelet-dir", "/var/lib/kubelet",
		"the kubelet's folder, for the sockets of the driver dra.cpu")
	flags.BoolVar(&o.DryRun, "dry-run", false, "serve the daemon, but advertise, publish and evict nothing")
	flags.BoolVar(&o.Pooler, "cpu-pooler", false, "mark pods as CPU-Pooler does, once their CPUs are set")
	flags.BoolVar(&o.Colocation, "colocation", false,
		"advertise batch resources, evict batch pods, and follow Katalyst's resize annotation")
	flags.Var(&o.Koordinator, "koordinator", "Koordinator's ConfigMap")
	flags.BoolVar(&o.PublishVolcano, "publish-numatopology", false, "publish Volcano's Numatopology")
	flags.BoolVar(&o.PublishNRT, "publish-nrt", false, "publish a NodeResourceTopology")
	flags.StringVar(&o.TopologyPolicy, "topology-policy", volcano.BestEffort,
		"the policy that the Numatopology declares")
	flags.StringVar(&o.PowerRoot, "power-root", "",
		"learn the node's power curve from the RAPL files in this folder's sys")
	flags.StringVar(&o.Listen, "listen", "", "serve /healthz and /metrics on this address")
	cobra.CheckErr(cmd.MarkFlagRequired("node"))
	return cmd
}
