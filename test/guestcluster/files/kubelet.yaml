apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
authentication:
  x509: {clientCAFile: "{{.Certificate}}"}
  webhook: {enabled: false}
authorization: {mode: AlwaysAllow}
cgroupDriver: systemd

# The guest has no name server, no iptables and no disk, and could not pull a collected image again.
clusterDNS: [{{.GatewayIP}}]
resolvConf: ""
makeIPTablesUtilChains: false
failSwapOn: false
localStorageCapacityIsolation: false
imageGCHighThresholdPercent: 100
# With no threshold, the kubelet does not measure every container each ten seconds.
evictionHard: {memory.available: "0%"}

runtimeRequestTimeout: 10m
featureGates: {KubeletCrashLoopBackOffMax: true, DRAConsumableCapacity: true}
crashLoopBackOff: {maxContainerRestartPeriod: 1s}
