# No annotation names this container, so it runs in the shared pool.
metadata:
  name: sidecar
image:
  image: busybox
command: [sleep, "86400"]
log_path: sidecar.log
linux:
  resources:
    cpu_shares: 102 # requests.cpu: 100m
