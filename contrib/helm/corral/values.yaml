image:
  repository: corral
  tag: dev
  # Such as sha256:0123…; it overrules the tag.
  digest: ""
  pullPolicy: IfNotPresent
  pullSecrets: []

# Pool files by name, as text or as YAML. A node gets the first, by name, whose
# nodeSelector matches it, or else the one that has none.
pools: {}
# Or a ConfigMap that exists already, such as CPU-Pooler's.
poolsConfigMap:
  namespace: ""
  name: ""

# For a first install: corral decides and reports, but changes no container, pod or node.
dryRun: false
# An uninstall first releases every node, and withdraws all that corral has advertised.
releaseOnUninstall: true
# Creates the DeviceClass dra.cpu, if the cluster has that kind and no class of that name.
deviceClass: true

# These are for the pods on the nodes.
nodeSelector: {}
tolerations:
  - operator: Exists
affinity: {}
podAnnotations: {}
podLabels: {}
priorityClassName: system-node-critical
# The DaemonSet's. Empty means that each new pod starts beside the old one, on a tenth of the nodes at a time.
updateStrategy: {}
# Of every probe. Raise it for nodes that are very slow.
probeTimeoutSeconds: 5
# Lets corral start before the pod network does. It then takes the ports 9467 and 9468.
hostNetwork: false
nriSocket: /var/run/nri/nri.sock
stateDir: /var/lib/corral
# The kubelet's folder. Empty means the one that the running kubelet names.
kubeletDir: ""
seLinux:
  # Of the containers. Bottlerocket needs super_t.
  type: spc_t
  # Of corral-start, which other pods run. Bottlerocket needs data_t.
  starterType: container_file_t

# The API server's own address, for a node where kube-proxy or the CNI plugin waits for corral.
apiServer:
  host: ""
  port: 443
# A ResourceQuota for the system priority classes, without which GKE admits none of corral's pods.
priorityQuota: true

daemon:
  # For isolate, balance, irqs, kernelWork, governor, maxWakeLatency, cache classes and batch work's time slices.
  # It mounts the host's /sys and /proc writable, shares the host's process ids, and adds the capabilities
  # SYS_ADMIN, DAC_OVERRIDE, SYS_NICE and NET_ADMIN.
  hostTuning: false
  # Needed only where a security module keeps containers from the host's cgroups.
  privileged: false
  extraArgs: []
  resources:
    requests: {cpu: 20m, memory: 32Mi}

agent:
  # Keeps each agent to its own node's objects.
  confine: true
  resources:
    requests: {cpu: 10m, memory: 40Mi}

scheduler:
  replicas: 2
  # For a control plane that cannot reach the pod network.
  hostNetwork: false
  port: 9443
  metricsPort: 9470
  nodeSelector: {}
  tolerations: []
  affinity: {}
  podLabels: {}
  priorityClassName: system-cluster-critical
  resources:
    requests: {cpu: 20m, memory: 64Mi}

webhook:
  # What becomes of pods that ask for corral while the webhook is down. Other pods always pass.
  failurePolicy: Fail
  # Their pods ask for corral too, as do those of the dialects that a file in `pools` lists. For poolsConfigMap.
  dialects: []
  # Pods of the namespaces that it leaves out are neither checked, counted nor marked.
  namespaceSelector: {}
  # Keeps pods that ask for exclusive CPUs to the nodes where corral places containers.
  nodeAffinity: true
  # A scheduler that has the extender. Pods that need that, and name no scheduler of their own, are given it.
  schedulerName: ""
  certManager:
    enabled: false
    # Empty means an authority of the chart's own, which lasts ten years.
    issuerRef: {}

monitoring:
  # Adds a series that names the pod of each pinned container.
  podSeries: false
  # The rest needs the Prometheus operator's CRDs.
  podMonitor:
    enabled: false
    interval: 30s
  prometheusRule:
    enabled: false
  # For both objects, so that your Prometheus selects them.
  labels: {}

cpuPooler:
  enabled: false
  cfsQuotas: all
  # For containerd before 2.2 and CRI-O before 1.34, where corral cannot change a command.
  insertStarter: false

colocation:
  # Lets the webhook convert pods' requests, and the agent advertise batch resources, evict batch pods,
  # and follow Katalyst's resize annotation.
  enabled: false
  # An empty namespace means corral's own.
  koordinatorConfigMap:
    namespace: ""
    name: slo-controller-config

# The agent publishes these for other schedulers, if their CRDs are installed.
publish:
  numatopology: false
  nodeResourceTopology: false
  # The policy of the pods that Volcano may send. The node label corral.nri.io/topology-policy overrules it.
  topologyPolicy: best-effort

extender:
  # The agents publish what it needs, and kube-scheduler may run it in its own pod.
  enabled: false
  weight: 1
  # The RBAC subjects of your own schedulers that run it. Empty means the user system:kube-scheduler,
  # or nobody if the chart runs a second scheduler.
  subjects: []
  # With an image of your cluster's kube-scheduler, the chart runs a second scheduler with the extender.
  scheduler:
    image: ""
    name: corral
    replicas: 2
    resources:
      requests: {cpu: 50m, memory: 128Mi}

power:
  enabled: false
  weight: 20
  # Read WAO's NodeConfig objects, and their Secrets, in args.namespace.
  nodeConfigs: false
  # Logins go only to the hosts in args.credentialHosts.
  args: {}
  # PEM text of authorities to trust for BMCs and model servers. It becomes args.caFile.
  caBundle: ""
