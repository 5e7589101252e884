# The container that pod.yaml's annotation names.
metadata:
  name: app
image:
  image: busybox
command: [sleep, "86400"]
log_path: app.log
linux:
  resources:
    cpu_shares: 1024 # requests.cpu: 1
