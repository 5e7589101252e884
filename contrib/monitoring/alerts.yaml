# Prometheus rules for corral. They expect the scrape jobs corral, corral-agent and corral-webhook.
groups:
  - name: corral
    rules:
      - alert: CorralDown
        expr: up{job="corral"} == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: corral does not answer on {{ $labels.instance }}, so new containers wait or start unpinned.
      - alert: CorralDisconnected
        expr: corral_connected == 0 and ignoring (mode) corral_mode{mode="active"} == 1
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: corral is not connected to the runtime on {{ $labels.instance }}; run `corral doctor`.
      - alert: CorralNotActing
        expr: corral_mode{mode=~"standby|released"} == 1
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: corral on {{ $labels.instance }} is in {{ $labels.mode }} mode, and places nothing.
      - alert: CorralStandingBack
        expr: corral_mode{mode="standing-back"} == 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: corral stands back on {{ $labels.instance }}, and places nothing; `corral status` says why.
      - alert: CorralHasNoPools
        expr: corral_mode{mode="waiting"} == 1
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: corral on {{ $labels.instance }} has no pool file, so new containers wait or start unpinned.
      - alert: CorralPoolFileRejected
        expr: corral_config_valid == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The pool file on {{ $labels.instance }} is bad, and an older one is in force.
      - alert: CorralRefusing
        # The kubelet retries a container at least every five minutes.
        expr: increase(corral_refusals_total[10m]) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: corral keeps refusing containers on {{ $labels.instance }} ({{ $labels.reason }}).
      - alert: CorralContainersWaiting
        expr: corral_waiting_containers > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Containers on {{ $labels.instance }} run without the CPUs that they ask for.
      - alert: CorralCgroupsContested
        expr: corral_contested_cgroups > 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: Another writer keeps changing cpusets on {{ $labels.instance }}; run `corral doctor`.
      - alert: CorralDriftRecurring
        # For a writer that is too slow to count as contesting.
        expr: increase(corral_drift_repairs_total[10m]) > 0
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: corral keeps repairing {{ $labels.setting }} on {{ $labels.instance }}.
      - alert: CorralWritesFailing
        expr: corral_failing_cgroups > 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: corral cannot write cgroups on {{ $labels.instance }}; `corral status` has the errors.
      - alert: CorralHooksFailing
        expr: increase(corral_hook_failures_total[10m]) > 0
        labels: {severity: warning}
        annotations:
          summary: A request failed inside corral on {{ $labels.instance }}; see its log.
      - alert: CorralHooksSlow
        # The runtime drops a plugin after two seconds.
        expr: histogram_quantile(0.99, sum without (hook) (rate(corral_hook_duration_seconds_bucket{hook!="synchronize"}[10m]))) > 0.5
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: corral's hooks on {{ $labels.instance }} come close to the runtime's deadline.
      - alert: CorralRestartWouldFail
        expr: corral_unrestartable_containers > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Containers on {{ $labels.instance }} would be refused if they restarted; `corral status` names them.
      - alert: CorralPoolOverfilled
        expr: corral_pool_excess_cpus > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Pods on {{ $labels.instance }} request more CPUs than the pool {{ $labels.pool }} has.
  - name: corral-kubernetes
    rules:
      - alert: CorralAgentDown
        expr: up{job="corral-agent"} == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The agent does not answer on {{ $labels.instance }}, so pools and capacity there go stale.
      - alert: CorralAgentCutOff
        expr: corral_agent_daemon_reachable == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The agent on {{ $labels.instance }} cannot reach its daemon; see the logs of both.
      - alert: CorralAgentWritesFailing
        expr: increase(corral_agent_api_writes_total{result="error"}[10m]) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The agent on {{ $labels.instance }} keeps failing to write to the API server; see its log.
      - alert: CorralWebhookDown
        # Agents show that a cluster has corral. A webhook with no pod has no series to be 0.
        expr: count(up{job="corral-agent"}) unless count(up{job="corral-webhook"} == 1)
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: No replica of corral's webhook answers, so pods that ask for exclusive CPUs are denied.
      - alert: CorralWebhookPoolsRejected
        expr: min(corral_webhook_pools_valid) == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The webhook cannot use the pools' ConfigMap as it is now; see its log.
      - alert: CorralCertificateExpiring
        expr: corral_webhook_certificate_expiry_timestamp_seconds - time() < 7 * 86400
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: The certificate of the webhook {{ $labels.instance }} expires within a week.
