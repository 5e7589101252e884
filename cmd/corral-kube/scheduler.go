package main

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/corral-nri/corral/internal/kube/client"
	extenderserver "github.com/corral-nri/corral/internal/kube/extender/server"
	webhookserver "github.com/corral-nri/corral/internal/kube/webhook/server"
	"github.com/corral-nri/corral/internal/request/all"
)

func schedulerCommand() *cobra.Command {
	var webhook webhookserver.Options
	var extender extenderserver.Options
	const short = "Serve the admission webhook, or the extender of a kube-scheduler beside it"
	cmd := connected("scheduler", short, func(ctx context.Context, api *client.Client) error {
		if extender.Listen != "" {
			return extenderserver.Run(ctx, api, all.Sources, extender)
		}
		return webhookserver.Run(ctx, api, all.Sources, webhook)
	})
	addWebhookFlags(cmd, &webhook)
	addExtenderFlags(cmd, &extender)
	cmd.MarkFlagsRequiredTogether("pools", "tls-secret", "service")
	cmd.MarkFlagsRequiredTogether("extender", "extender-key")
	cmd.MarkFlagsOneRequired("pools", "extender")
	cmd.MarkFlagsMutuallyExclusive("pools", "extender")
	return cmd
}

func addWebhookFlags(cmd *cobra.Command, o *webhookserver.Options) {
	flags := cmd.Flags()
	flags.StringVar(&o.Listen, "listen", ":9443", "serve HTTPS on this address")
	flags.StringVar(&o.MetricsListen, "metrics-listen", "", "serve the webhook's /metrics on this address")
	flags.BoolVar(&o.Steering.NodeAffinity, "node-affinity", true,
		"keep pods that ask for exclusive CPUs to the nodes where corral places containers")
	flags.StringVar(&o.Steering.SchedulerName, "scheduler-name", "",
		"give this scheduler to the pods that need the extender, in place of the default one")
	flags.Var(&o.Pools, "pools", "the ConfigMap of pool files")
	flags.Var(&o.Secret, "tls-secret", "the Secret that holds the certificate")
	flags.Var(&o.Service, "service", "the Service that the certificate is for")
	flags.StringVar(&o.Webhooks, "webhooks", "corral", "the name of the two webhook configurations")
	flags.BoolVar(&o.ExternalCert, "external-cert", false,
		"only read the Secret; cert-manager fills it, and the webhook configurations")
	flags.BoolVar(&o.DryRun, "dry-run", false, "change no pod, and warn in place of denying")
	flags.BoolVar(&o.Colocation, "colocation", false,
		"convert the requests of pods in a pool with convert: true; the agents need this flag too")
	flags.BoolVar(&o.Pooler.Enabled, "cpu-pooler", false, "do the work of CPU-Pooler's webhook")
	flags.BoolVar(&o.Pooler.SharedQuotasOnly, "cpu-pooler-shared-quotas-only", false,
		"as CPU-Pooler's -cfs-quotas=shared")
	flags.StringVar(&o.Pooler.Starter, "cpu-pooler-starter", "",
		"mount this corral-start of the host in pods, for a runtime that is too old for corral to do so")
}

func addExtenderFlags(cmd *cobra.Command, o *extenderserver.Options) {
	flags := cmd.Flags()
	flags.StringVar(&o.Listen, "extender", "",
		"serve the extender on this address instead, such as 127.0.0.1:9469")
	flags.StringVar(&o.KeyFile, "extender-key", "",
		"the PEM file that the extender shares with its scheduler, and makes if it is missing")
	flags.StringVar(&o.ProbeListen, "probe-listen", "", "serve the extender's /livez and /readyz on this address")
	flags.BoolVar(&o.Power, "power", false,
		"let the extender score by power, and spread ReplicaSets as WAO does")
	flags.StringVar(&o.PowerArgs, "power-args", "", "a file of WAO's MinimizePowerArgs")
}
