apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
address: {{.NodeIP}}
authentication:
  x509: {clientCAFile: "{{.Cert}}"}
  webhook: {enabled: false}
authorization: {mode: AlwaysAllow}
# Nothing answers there, but without an address every pod gets a warning.
clusterDNS: [{{.NodeIP}}]
containerRuntimeEndpoint: "unix://{{.Runtime}}"

# Nothing of the host's is changed or read.
cgroupDriver: cgroupfs
cgroupRoot: "{{.Cgroup}}"
enforceNodeAllocatable: []
makeIPTablesUtilChains: false
oomScoreAdj: 0
resolvConf: ""
volumePluginDir: /var/lib/volume-plugins

# The host's swap and disks do not matter, and a collected image could not be pulled again.
failSwapOn: false
imageGCHighThresholdPercent: 100
evictionHard: {memory.available: 10Mi}
localStorageCapacityIsolation: false

# The tests wait for these.
nodeStatusUpdateFrequency: 2s
featureGates: {KubeletCrashLoopBackOffMax: true, DRAConsumableCapacity: true}
crashLoopBackOff: {maxContainerRestartPeriod: 1s}
