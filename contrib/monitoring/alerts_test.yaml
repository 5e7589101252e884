# For `promtool test rules`. Each alert waits, and then fires for the instance bad alone.
rule_files: [alerts.yaml]
evaluation_interval: 1m
tests:
  - interval: 1m
    input_series:
      - {series: 'up{job="corral", instance="bad"}', values: '0x60'}
      - {series: 'up{job="corral", instance="good"}', values: '1 0 1x58'}
    alert_rule_test:
      - {alertname: CorralDown, eval_time: 1m}
      - alertname: CorralDown
        eval_time: 3m
        exp_alerts:
          - exp_labels: {job: corral, instance: bad, severity: critical}
            exp_annotations: {summary: "corral does not answer on bad, so new containers wait or start unpinned."}
  - interval: 1m
    input_series:
      - {series: 'corral_connected{job="corral", instance="bad"}', values: '0x60'}
      - {series: 'corral_mode{job="corral", instance="bad", mode="active"}', values: '1x60'}
      - {series: 'corral_connected{job="corral", instance="standby"}', values: '0x60'}
      - {series: 'corral_mode{job="corral", instance="standby", mode="active"}', values: '0x60'}
      - {series: 'corral_connected{job="corral", instance="good"}', values: '1x60'}
      - {series: 'corral_mode{job="corral", instance="good", mode="active"}', values: '1x60'}
    alert_rule_test:
      - {alertname: CorralDisconnected, eval_time: 1m}
      - alertname: CorralDisconnected
        eval_time: 3m
        exp_alerts:
          - exp_labels: {job: corral, instance: bad, severity: critical}
            exp_annotations: {summary: "corral is not connected to the runtime on bad; run `corral doctor`."}
  - interval: 1m
    input_series:
      - {series: 'corral_mode{job="corral", instance="bad", mode="released"}', values: '1x60'}
      - {series: 'corral_mode{job="corral", instance="good", mode="active"}', values: '1x60'}
      - {series: 'corral_mode{job="corral", instance="good", mode="standby"}', values: '0x60'}
    alert_rule_test:
      - {alertname: CorralNotActing, eval_time: 29m}
      - alertname: CorralNotActing
        eval_time: 31m
        exp_alerts:
          - exp_labels: {job: corral, instance: bad, severity: warning, mode: released}
            exp_annotations: {summary: "corral on bad is in released mode, and places nothing."}
  - interval: 1m
    input_series:
      - {series: 'corral_mode{job="corral", instance="bad", mode="standing-back"}', values: '1x60'}
      - {series: 'corral_mode{job="corral", instance="good", mode="standing-back"}', values: '1x5 0x55'}
      - {series: 'corral_mode{job="corral", instance="good", mode="active"}', values: '0x5 1x55'}
    alert_rule_test:
      - {alertname: CorralStandingBack, eval_time: 9m}
      - alertname: CorralStandingBack
        eval_time: 11m
        exp_alerts:
          - exp_labels: {job: corral, instance: bad, severity: warning, mode: standing-back}
            exp_annotations: {summary: "corral stands back on bad, and places nothing; `corral status` says why."}
  - interval: 1m
    input_series:
      - {series: 'corral_mode{job="corral", instance="bad", mode="waiting"}', values: '1x60'}
      - {series: 'corral_mode{job="corral", instance="good", mode="waiting"}', values: '1 0x59'}
      - {series: 'corral_mode{job="corral", instance="good", mode="active"}', values: '0 1x59'}
    alert_rule_test:
      - {alertname: CorralHasNoPools, eval_time: 4m}
      - alertname: CorralHasNoPools
        eval_time: 6m
        exp_alerts:
          - exp_labels: {job: corral, instance: bad, severity: critical, mode: waiting}
            exp_annotations: {summary: "corral on bad has no pool file, so new containers wait or start unpinned."}
  - interval: 1m
    input_series:
      - {series: 'corral_config_valid{job="corral", instance="bad"}', values: '0x60'}
      - {series: 'corral_config_valid{job="corral", instance="good"}', values: '1x60'}
    alert_rule_test:
      - {alertname: CorralPoolFileRejected, eval_time: 4m}
      - alertname: CorralPoolFileRejected
        eval_time: 6m
        exp_alerts:
          - exp_labels: {job: corral, instance: bad, severity: warning}
            exp_annotations: {summary: "The pool file on bad is bad, and an older one is in force."}
  - interval: 1m
    input_series:
      - {series: 'corral_refusals_total{job="corral", instance="bad", reason="numa"}', values: '0+1x60'}
      - {series: 'corral_refusals_total{job="corral", instance="good", reason="numa"}', values: '0 1x59'}
    alert_rule_test:
      - {alertname: CorralRefusing, eval_time: 14m}
      - alertname: CorralRefusing
        eval_time: 17m
        exp_alerts:
          - exp_labels: {job: corral, instance: bad, severity: warning, reason: numa}
            exp_annotations: {summary: "corral keeps refusing containers on bad (numa)."}
  - interval: 1m
    input_series:
      - {series: 'corral_waiting_containers{job="corral", instance="bad"}', values: '1x60'}
      - {series: 'corral_waiting_containers{job="corral", instance="good"}', values: '0x60'}
    alert_rule_test:
      - {alertname: CorralContainersWaiting, eval_time: 9m}
      - alertname: CorralContainersWaiting
        eval_time: 11m
        exp_alerts:
          - exp_labels: {job: corral, instance: bad, severity: warning}
            exp_annotations: {summary: "Containers on bad run without the CPUs that they ask for."}
  - interval: 1m
    input_series:
      - {series: 'corral_contested_cgroups{job="corral", instance="bad"}', values: '1x60'}
      - {series: 'corral_contested_cgroups{job="corral", instance="good"}', values: '0x60'}
    alert_rule_test:
      - {alertname: CorralCgroupsContested, eval_time: 4m}
      - alertname: CorralCgroupsContested
        eval_time: 6m
        exp_alerts:
          - exp_labels: {job: corral, instance: bad, severity: critical}
            exp_annotations: {summary: "Another writer keeps changing cpusets on bad; run `corral doctor`."}
  - interval: 1m
    input_series:
      - {series: 'corral_drift_repairs_total{job="corral", instance="bad", setting="cpus"}', values: '0+1x70'}
      - {series: 'corral_drift_repairs_total{job="corral", instance="good", setting="cpus"}', values: '0 250x69'}
    alert_rule_test:
      - {alertname: CorralDriftRecurring, eval_time: 59m}
      - alertname: CorralDriftRecurring
        eval_time: 62m
        exp_alerts:
          - exp_labels: {job: corral, instance: bad, severity: warning, setting: cpus}
            exp_annotations: {summary: "corral keeps repairing cpus on bad."}
  - interval: 1m
    input_series:
      - {series: 'corral_failing_cgroups{job="corral", instance="bad"}', values: '1x60'}
      - {series: 'corral_failing_cgroups{job="corral", instance="good"}', values: '0x60'}
    alert_rule_test:
      - {alertname: CorralWritesFailing, eval_time: 4m}
      - alertname: CorralWritesFailing
        eval_time: 6m
        exp_alerts:
          - exp_labels: {job: corral, instance: bad, severity: critical}
            exp_annotations: {summary: "corral cannot write cgroups on bad; `corral status` has the errors."}
  - interval: 1m
    input_series:
      - {series: 'corral_hook_failures_total{job="corral", instance="bad"}', values: '0 0 1x58'}
      - {series: 'corral_hook_failures_total{job="corral", instance="good"}', values: '3x60'}
    alert_rule_test:
      - {alertname: CorralHooksFailing, eval_time: 1m}
      - alertname: CorralHooksFailing
        eval_time: 3m
        exp_alerts:
          - exp_labels: {job: corral, instance: bad, severity: warning}
            exp_annotations: {summary: "A request failed inside corral on bad; see its log."}
  - interval: 1m
    input_series:
      - {series: 'corral_hook_duration_seconds_bucket{job="corral", instance="bad", hook="create", le="0.5"}', values: '0+9x60'}
      - {series: 'corral_hook_duration_seconds_bucket{job="corral", instance="bad", hook="create", le="1"}', values: '0+10x60'}
      - {series: 'corral_hook_duration_seconds_bucket{job="corral", instance="bad", hook="create", le="+Inf"}', values: '0+10x60'}
      - {series: 'corral_hook_duration_seconds_bucket{job="corral", instance="good", hook="create", le="0.5"}', values: '0+10x60'}
      - {series: 'corral_hook_duration_seconds_bucket{job="corral", instance="good", hook="create", le="1"}', values: '0+10x60'}
      - {series: 'corral_hook_duration_seconds_bucket{job="corral", instance="good", hook="create", le="+Inf"}', values: '0+10x60'}
    alert_rule_test:
      - {alertname: CorralHooksSlow, eval_time: 14m}
      - alertname: CorralHooksSlow
        eval_time: 17m
        exp_alerts:
          - exp_labels: {job: corral, instance: bad, severity: warning}
            exp_annotations: {summary: "corral's hooks on bad come close to the runtime's deadline."}
  - interval: 1m
    input_series:
      - {series: 'corral_unrestartable_containers{job="corral", instance="bad"}', values: '1x60'}
      - {series: 'corral_unrestartable_containers{job="corral", instance="good"}', values: '1x5 0x55'}
    alert_rule_test:
      - {alertname: CorralRestartWouldFail, eval_time: 9m}
      - alertname: CorralRestartWouldFail
        eval_time: 12m
        exp_alerts:
          - exp_labels: {job: corral, instance: bad, severity: warning}
            exp_annotations: {summary: "Containers on bad would be refused if they restarted; `corral status` names them."}
  - interval: 1m
    input_series:
      - {series: 'corral_pool_excess_cpus{job="corral", instance="bad", pool="shared"}', values: '0.5x60'}
      - {series: 'corral_pool_excess_cpus{job="corral", instance="good", pool="shared"}', values: '2x5 0x55'}
    alert_rule_test:
      - {alertname: CorralPoolOverfilled, eval_time: 14m}
      - alertname: CorralPoolOverfilled
        eval_time: 17m
        exp_alerts:
          - exp_labels: {job: corral, instance: bad, pool: shared, severity: warning}
            exp_annotations: {summary: "Pods on bad request more CPUs than the pool shared has."}
  - interval: 1m
    input_series:
      - {series: 'up{job="corral-agent", instance="bad"}', values: '0x60'}
      - {series: 'up{job="corral-agent", instance="good"}', values: '1 0 1x58'}
    alert_rule_test:
      - {alertname: CorralAgentDown, eval_time: 4m}
      - alertname: CorralAgentDown
        eval_time: 7m
        exp_alerts:
          - exp_labels: {job: corral-agent, instance: bad, severity: warning}
            exp_annotations: {summary: "The agent does not answer on bad, so pools and capacity there go stale."}
  - interval: 1m
    input_series:
      - {series: 'corral_agent_daemon_reachable{job="corral-agent", instance="bad"}', values: '0x60'}
      - {series: 'corral_agent_daemon_reachable{job="corral-agent", instance="good"}', values: '0 1x59'}
    alert_rule_test:
      - {alertname: CorralAgentCutOff, eval_time: 4m}
      - alertname: CorralAgentCutOff
        eval_time: 7m
        exp_alerts:
          - exp_labels: {job: corral-agent, instance: bad, severity: warning}
            exp_annotations: {summary: "The agent on bad cannot reach its daemon; see the logs of both."}
  - interval: 1m
    input_series:
      - {series: 'corral_agent_api_writes_total{job="corral-agent", instance="bad", result="error"}', values: '0+1x60'}
      - {series: 'corral_agent_api_writes_total{job="corral-agent", instance="good", result="error"}', values: '0 1x59'}
      - {series: 'corral_agent_api_writes_total{job="corral-agent", instance="good", result="ok"}', values: '0+1x60'}
    alert_rule_test:
      - {alertname: CorralAgentWritesFailing, eval_time: 14m}
      - alertname: CorralAgentWritesFailing
        eval_time: 17m
        exp_alerts:
          - exp_labels: {job: corral-agent, instance: bad, result: error, severity: warning}
            exp_annotations: {summary: "The agent on bad keeps failing to write to the API server; see its log."}
  - interval: 1m
    input_series:
      - {series: 'up{job="corral-agent", instance="node"}', values: '1x60'}
      - {series: 'up{job="corral-webhook", instance="bad"}', values: '0x60'}
    alert_rule_test:
      - {alertname: CorralWebhookDown, eval_time: 1m}
      - alertname: CorralWebhookDown
        eval_time: 4m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations: {summary: "No replica of corral's webhook answers, so pods that ask for exclusive CPUs are denied."}
  - interval: 1m
    input_series:
      - {series: 'corral_webhook_pools_valid{job="corral-webhook", instance="bad"}', values: '0x60'}
      - {series: 'corral_webhook_pools_valid{job="corral-webhook", instance="good"}', values: '1x60'}
    alert_rule_test:
      - {alertname: CorralWebhookPoolsRejected, eval_time: 4m}
      - alertname: CorralWebhookPoolsRejected
        eval_time: 7m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations: {summary: "The webhook cannot use the pools' ConfigMap as it is now; see its log."}
  - interval: 1m
    input_series:
      - {series: 'corral_webhook_certificate_expiry_timestamp_seconds{job="corral-webhook", instance="bad"}', values: '86400x60'}
      - {series: 'corral_webhook_certificate_expiry_timestamp_seconds{job="corral-webhook", instance="good"}', values: '864000x60'}
    alert_rule_test:
      - {alertname: CorralCertificateExpiring, eval_time: 29m}
      - alertname: CorralCertificateExpiring
        eval_time: 32m
        exp_alerts:
          - exp_labels: {job: corral-webhook, instance: bad, severity: warning}
            exp_annotations: {summary: "The certificate of the webhook bad expires within a week."}
  # One replica is enough, and then its pod goes.
  - interval: 1m
    input_series:
      - {series: 'up{job="corral-agent", instance="node"}', values: '1x60'}
      - {series: 'up{job="corral-webhook", instance="bad"}', values: '0x10 stale'}
      - {series: 'up{job="corral-webhook", instance="good"}', values: '1x10 stale'}
    alert_rule_test:
      - {alertname: CorralWebhookDown, eval_time: 10m}
      - alertname: CorralWebhookDown
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations: {summary: "No replica of corral's webhook answers, so pods that ask for exclusive CPUs are denied."}
  # A machine without Kubernetes has no webhook to miss.
  - interval: 1m
    input_series:
      - {series: 'up{job="corral", instance="good"}', values: '1x60'}
    alert_rule_test:
      - {alertname: CorralWebhookDown, eval_time: 10m}
