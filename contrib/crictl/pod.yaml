# A pod for trying corral without Kubernetes: see ../README.md.
metadata:
  name: corral-example
  namespace: default
  uid: corral-example
annotations:
  corral.nri.io/container.app: exclusive
log_directory: /var/log/corral-example
linux:
  # For the systemd cgroup driver. With cgroupfs, write /corral_example.
  cgroup_parent: corral_example.slice
  security_context:
    namespace_options:
      network: 2 # The node's network, so that no CNI plugin is needed.
