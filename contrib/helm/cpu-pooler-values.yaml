# Values that put corral in the place of CPU-Pooler.
poolsConfigMap: {namespace: kube-system, name: cpu-pooler-configmap}
cpuPooler: {enabled: true}
