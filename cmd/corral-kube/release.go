package main

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/corral-nri/corral/internal/kube/client"
	"github.com/corral-nri/corral/internal/kube/janitor"
	"github.com/corral-nri/corral/internal/kube/uninstall"
)

func releaseCommand() *cobra.Command {
	var o uninstall.Options
	const short = "Run `corral release` on every node, and withdraw all that corral has advertised"
	cmd := connected("release", short, func(ctx context.Context, api *client.Client) error {
		return uninstall.Run(ctx, api, o)
	})
	flags := cmd.Flags()
	flags.StringVar(&o.Namespace, "namespace", "corral-system", "corral's namespace")
	flags.StringVar(&o.Selector, "selector", janitor.NodePods, "the labels of the daemon's pods")
	flags.StringVar(&o.Webhooks, "webhooks", "corral", "the mutating webhook configuration, which is deleted first")
	flags.BoolVar(&o.Pooler, "cpu-pooler", false, "withdraw CPU-Pooler's resources too")
	flags.BoolVar(&o.Colocation, "colocation", false, "withdraw the batch resources too")
	flags.BoolVar(&o.Volcano, "publish-numatopology", false, "delete the nodes' Numatopology objects too")
	flags.BoolVar(&o.ResourceTopology, "publish-nrt", false, "delete the nodes' NodeResourceTopology objects too")
	return cmd
}
