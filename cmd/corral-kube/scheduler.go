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
	flags := cmd.Flags()
	flags.StringVar(&webhook.Listen, "listen", ":9443", "serve HTTPS on this address")
	flags.StringVar(&webhook.MetricsListen, "metrics-listen", "", "serve the webhook's /metrics on this address")
	flags.BoolVar(&webhook.Steering.NodeAffinity, "node-affinity", true,
		"keep pods that ask for exclusive CPUs to the nodes where corral places containers")
	flags.StringVar(&webhook.Steering.SchedulerName, "scheduler-name", "",
		"give this scheduler to the pods that need the extender, in place of the default one")
	flags.Var(&webhook.Pools, "pools", "the ConfigMap of pool files")
	flags.Var(&webhook.Secret, "tls-secret", "the Secret that holds the certificate")
	flags.Var(&webhook.Service, "service", "the Service that the certificate is for")
	flags.StringVar(&webhook.Webhooks, "webhooks", "corral", "the name of the two webhook configurations")
	flags.BoolVar(&webhook.ExternalCert, "external-cert", false,
		"only read the Secret; cert-manager fills it, and the webhook configurations")
	flags.BoolVar(&webhook.DryRun, "dry-run", false, "change no pod, and warn in place of denying")
	flags.BoolVar(&webhook.Colocation, "colocation", false,
		"convert the requests of pods in a pool with convert: true; the agents need this flag too")
	flags.BoolVar(&webhook.Pooler.Enabled, "cpu-pooler", false, "do the work of CPU-Pooler's webhook")
	flags.BoolVar(&webhook.Pooler.SharedQuotasOnly, "cpu-pooler-shared-quotas-only", false,
		"as CPU-Pooler's -cfs-quotas=shared")
	flags.StringVar(&webhook.Pooler.Starter, "cpu-pooler-starter", "",
		"mount this corral-start of the host in pods, for a runtime that is too old for corral to do so")
	flags.StringVar(&extender.Listen, "extender", "",
		"serve the extender on this address instead, such as 127.0.0.1:9469")
	flags.StringVar(&extender.KeyFile, "extender-key", "",
		"the PEM file that the extender shares with its scheduler, and makes if it is missing")
	flags.StringVar(&extender.ProbeListen, "probe-listen", "", "serve the extender's /livez and /readyz on this address")
	flags.BoolVar(&extender.Power, "power", false,
		"let the extender score by power, and spread ReplicaSets as WAO does")
	flags.StringVar(&extender.PowerArgs, "power-args", "", "a file of WAO's MinimizePowerArgs")
	cmd.MarkFlagsRequiredTogether("pools", "tls-secret", "service")
	cmd.MarkFlagsRequiredTogether("extender", "extender-key")
	cmd.MarkFlagsOneRequired("pools", "extender")
	cmd.MarkFlagsMutuallyExclusive("pools", "extender")
	return cmd
}
