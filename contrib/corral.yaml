# Made by `make manifest`; change the chart, not this file.
apiVersion: v1
kind: Namespace
metadata:
  name: corral-system
  labels:
    pod-security.kubernetes.io/enforce: privileged
---
# Source: corral/templates/quota.yaml
# GKE admits these classes only in a namespace that has a quota for them. It is not meant to limit anything.
apiVersion: v1
kind: ResourceQuota
metadata:
  name: corral-critical-pods
  namespace: corral-system
spec:
  hard: {pods: 1M}
  scopeSelector:
    matchExpressions:
      - {scopeName: PriorityClass, operator: In, values: [system-node-critical, system-cluster-critical]}

---
# Source: corral/templates/scheduler.yaml
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: corral-scheduler
  namespace: corral-system
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      app.kubernetes.io/name: corral
      app.kubernetes.io/component: scheduler

---
# Source: corral/templates/agent-rbac.yaml
apiVersion: v1
kind: ServiceAccount
metadata:
  name: corral-agent
  namespace: corral-system
---
# Source: corral/templates/scheduler-rbac.yaml
apiVersion: v1
kind: ServiceAccount
metadata:
  name: corral-scheduler
  namespace: corral-system
---
# Source: corral/templates/certificate.yaml
# The scheduler fills it.
apiVersion: v1
kind: Secret
metadata:
  name: corral-scheduler-tls
  namespace: corral-system

---
# Source: corral/templates/pools.yaml
apiVersion: v1
kind: ConfigMap
metadata:
  name: corral-pools
  namespace: corral-system
data:
  pools.yaml: |
    pools: {}
---
# Source: corral/templates/nodestate.yaml
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: nodestates.corral.nri.io
spec:
  group: corral.nri.io
  scope: Cluster
  names: {kind: NodeState, plural: nodestates, singular: nodestate}
  versions:
    - name: v1alpha1
      served: true
      storage: true
      additionalPrinterColumns:
        - {name: State, type: string, jsonPath: .status.state}
        - {name: CPUs, type: string, jsonPath: .spec.machine.online}
        - {name: Pinned, type: integer, jsonPath: .status.pinned}
        - {name: Free, type: string, jsonPath: .status.free}
        - {name: Rejected, type: string, jsonPath: .status.poolError}
        - {name: Ready, type: boolean, jsonPath: .spec.ready, priority: 1}
        - {name: Pools, type: string, jsonPath: .spec.poolFile.name, priority: 1}
      schema:
        openAPIV3Schema:
          description: One node as corral sees it. The node's agent writes it.
          type: object
          required: [spec]
          properties:
            spec:
              description: What the extender needs to repeat the node's decisions.
              type: object
              x-kubernetes-preserve-unknown-fields: true
              required: [ready, machine, poolFile]
              properties:
                ready: {type: boolean}
                machine: {type: object, x-kubernetes-preserve-unknown-fields: true}
                poolFile: {type: object, properties: {name: {type: string}, text: {type: string}}}
            status:
              description: What kubectl shows of the node.
              type: object
              x-kubernetes-preserve-unknown-fields: true
              properties:
                state: {type: string, description: It is "placing" where corral places containers.}
                pinned: {type: integer, description: The number of containers with exclusive CPUs.}
                free: {type: string, description: The most CPUs of each exclusive pool that one container could get.}
                poolError: {type: string, description: Why the node has rejected its newest pool file.}
---
# Source: corral/templates/agent-rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: corral-agent
rules:
  - {apiGroups: [""], resources: [nodes], verbs: [list, watch, patch]}
  - {apiGroups: [""], resources: [nodes/status, pods/status], verbs: [patch]}
  - {apiGroups: [""], resources: [pods], verbs: [get, list, watch]}
  - {apiGroups: [""], resources: [events], verbs: [create]}
  - {apiGroups: [corral.nri.io], resources: [nodestates], verbs: [list, watch, create, patch, update, delete]}
  - {apiGroups: [resource.k8s.io], resources: [resourceslices], verbs: [list, watch, create, update, delete]}
  - {apiGroups: [resource.k8s.io], resources: [resourceclaims], verbs: [get]}
---
# Source: corral/templates/janitor.yaml
# The webhook's pods take the label corral.nri.io/ready from a node whose own pod has gone,
# and lower an offer of batch resources that no agent keeps. They must do that after colocation is turned off, too.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: corral-janitor
rules:
  - {apiGroups: [""], resources: [nodes], verbs: [list, watch, patch]}
  - {apiGroups: [""], resources: [nodes/status], verbs: [patch]}
  - {apiGroups: [""], resources: [pods], verbs: [list]}
---
# Source: corral/templates/nodestate.yaml
# For `kubectl corral`. It shows every tenant's names, so no stock role includes it, and nobody is bound to it.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: corral-reader
rules:
  - {apiGroups: [corral.nri.io], resources: [nodestates], verbs: [get, list, watch]}
  - {apiGroups: [""], resources: [nodes, pods, events], verbs: [get, list]}
  - {apiGroups: [node.k8s.io], resources: [runtimeclasses], verbs: [list]}
  - {apiGroups: [resource.k8s.io], resources: [resourceclaims], verbs: [list]}

---
# Source: corral/templates/scheduler-rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: corral-scheduler
rules:
  - {apiGroups: [""], resources: [nodes, resourcequotas], verbs: [list, watch]}
  - {apiGroups: [node.k8s.io], resources: [runtimeclasses], verbs: [list, watch]}
  - {apiGroups: [resource.k8s.io], resources: [resourceclaims, resourceclaimtemplates], verbs: [get]}
  - apiGroups: [admissionregistration.k8s.io]
    resources: [mutatingwebhookconfigurations, validatingwebhookconfigurations]
    resourceNames: [corral]
    verbs: [get, update]
---
# Source: corral/templates/agent-rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: corral-agent
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: corral-agent}
subjects:
  - {kind: ServiceAccount, name: corral-agent, namespace: corral-system}
---
# Source: corral/templates/janitor.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: corral-janitor
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: corral-janitor}
subjects:
  - {kind: ServiceAccount, name: corral-scheduler, namespace: corral-system}
---
# Source: corral/templates/scheduler-rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: corral-scheduler
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: corral-scheduler}
subjects:
  - {kind: ServiceAccount, name: corral-scheduler, namespace: corral-system}
---
# Source: corral/templates/janitor.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: corral-janitor
  namespace: corral-system
rules:
  - {apiGroups: [""], resources: [pods], verbs: [list, watch]}
---
# Source: corral/templates/pools.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: corral-pools
  namespace: corral-system
rules:
  - {apiGroups: [""], resources: [configmaps], resourceNames: ["corral-pools"], verbs: [list, watch]}
---
# Source: corral/templates/scheduler-rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: corral-scheduler
  namespace: corral-system
rules:
  - {apiGroups: [""], resources: [secrets], resourceNames: [corral-scheduler-tls], verbs: [get, update]}
---
# Source: corral/templates/janitor.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: corral-janitor
  namespace: corral-system
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: corral-janitor}
subjects:
  - {kind: ServiceAccount, name: corral-scheduler, namespace: corral-system}
---
# Source: corral/templates/pools.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: corral-pools
  namespace: corral-system
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: corral-pools}
subjects:
  - {kind: ServiceAccount, name: corral-agent, namespace: corral-system}
  - {kind: ServiceAccount, name: corral-scheduler, namespace: corral-system}

---
# Source: corral/templates/scheduler-rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: corral-scheduler
  namespace: corral-system
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: corral-scheduler}
subjects:
  - {kind: ServiceAccount, name: corral-scheduler, namespace: corral-system}

---
# Source: corral/templates/scheduler.yaml
apiVersion: v1
kind: Service
metadata:
  name: corral-scheduler
  namespace: corral-system
spec:
  selector:
    app.kubernetes.io/name: corral
    app.kubernetes.io/component: scheduler
  ports:
    - {name: https, port: 443, targetPort: https}
---
# Source: corral/templates/daemonset.yaml
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: corral
  namespace: corral-system
  labels:
    app.kubernetes.io/name: corral
    app.kubernetes.io/component: node
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: corral
      app.kubernetes.io/component: node
  updateStrategy:
    type: RollingUpdate
    # The new pod starts beside the old one, and asks it to hand over.
    rollingUpdate: {maxSurge: 10%, maxUnavailable: 0}
  template:
    metadata:
      labels:
        app.kubernetes.io/component: node
        app.kubernetes.io/name: corral
      annotations:
        kubectl.kubernetes.io/default-container: corral
        tolerate-missing-plugins.noderesource.dev: "true"
        corral.nri.io/pod: shared
    spec:
      priorityClassName: "system-node-critical"
      serviceAccountName: corral-agent
      automountServiceAccountToken: false
      enableServiceLinks: false
      hostNetwork: false
      # Cache classes and kernelWork take threads by their ids on the host.
      hostPID: false
      imagePullSecrets: []
      nodeSelector: {"kubernetes.io/os":"linux"}
      tolerations: [{"operator":"Exists"}]
      initContainers:
        - name: starter
          image: "corral:dev"
          imagePullPolicy: IfNotPresent
          command: [corral-kube, copy-starter, "/var/lib/corral/corral-start"]
          args: ["--selinux-type=container_file_t"]
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
            seccompProfile: {type: RuntimeDefault}
            runAsUser: 0
            seLinuxOptions: {type: "spc_t"}
          volumeMounts:
            - {name: state, mountPath: "/var/lib/corral"}
      containers:
        - name: corral
          image: "corral:dev"
          imagePullPolicy: IfNotPresent
          command: [corral, run]
          args:
            - --instance=$(POD_UID)
            - --node-name=$(NODE_NAME)
            - --take-over
            - --await-pools
            - --host-root=/host
            - --listen=:9467
            - "--state-dir=/var/lib/corral"
            - "--starter=/var/lib/corral/corral-start"
            - "--nri-socket=/var/run/nri/nri.sock"
          env:
            - name: NODE_NAME
              valueFrom: {fieldRef: {fieldPath: spec.nodeName}}
            - name: POD_UID
              valueFrom: {fieldRef: {fieldPath: metadata.uid}}
          ports:
            - {name: metrics, containerPort: 9467}
          startupProbe:
            httpGet: {path: /healthz, port: metrics}
            periodSeconds: 1
            timeoutSeconds: 5
            failureThreshold: 120
          livenessProbe:
            httpGet: {path: /healthz, port: metrics}
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /readyz, port: metrics}
            periodSeconds: 3
            timeoutSeconds: 5
            # In a rollout, an old pod that is unready is deleted at once, before its successor runs.
            failureThreshold: 10
          resources: {"requests":{"cpu":"20m","memory":"32Mi"}}
          securityContext:
            allowPrivilegeEscalation: false
            capabilities:
              drop:
              - ALL
            readOnlyRootFilesystem: true
            runAsUser: 0
            seLinuxOptions:
              type: spc_t
            seccompProfile:
              type: RuntimeDefault
          volumeMounts:
            - {name: state, mountPath: "/var/lib/corral"}
            - {name: nri, mountPath: "/var/run/nri"}
            - {name: cdi, mountPath: /var/run/cdi}
            - {name: host, mountPath: /host, readOnly: true, mountPropagation: HostToContainer}
            - name: sys
              mountPath: /host/sys
              readOnly: true
              mountPropagation: HostToContainer
            - {name: cgroups, mountPath: /host/sys/fs/cgroup}
            - {name: proc, mountPath: /host/proc, readOnly: true}
            # On some hosts /var/lib/kubelet is a link, which would lead out of /host.
            - {name: device-plugins, mountPath: /host/var/lib/kubelet/device-plugins, readOnly: true}
        - name: agent
          image: "corral:dev"
          imagePullPolicy: IfNotPresent
          command: [corral-kube, agent]
          args:
            - --node=$(NODE_NAME)
            - --instance=$(POD_UID)
            - --listen=:9468
            - "--state-dir=/var/lib/corral"
            - --pools=corral-system/corral-pools
            - "--kubelet-dir=/var/lib/kubelet"
            - --cpu-pooler=false
            - --publish-numatopology=false
            - --publish-nrt=false
            - --topology-policy=best-effort
          env:
            - name: NODE_NAME
              valueFrom: {fieldRef: {fieldPath: spec.nodeName}}
            - name: POD_UID
              valueFrom: {fieldRef: {fieldPath: metadata.uid}}
          ports:
            - {name: agent-metrics, containerPort: 9468}
          livenessProbe:
            httpGet: {path: /healthz, port: agent-metrics}
            timeoutSeconds: 5
          resources: {"requests":{"cpu":"10m","memory":"40Mi"}}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
            seccompProfile: {type: RuntimeDefault}
            runAsUser: 0
            seLinuxOptions: {type: "spc_t"}
          volumeMounts:
            - {name: state, mountPath: "/var/lib/corral", readOnly: true}
            - {name: device-plugins, mountPath: /var/lib/kubelet/device-plugins}
            - {name: pod-resources, mountPath: /var/lib/kubelet/pod-resources, readOnly: true}
            # The kubelet is told the path of the driver's socket, so these are where they are on the host.
            - {name: driver, mountPath: "/var/lib/kubelet/plugins/dra.cpu"}
            - {name: plugins-registry, mountPath: "/var/lib/kubelet/plugins_registry"}
            - {name: token, mountPath: /var/run/secrets/kubernetes.io/serviceaccount, readOnly: true}
      volumes:
        - {name: state, hostPath: {path: "/var/lib/corral", type: DirectoryOrCreate}}
        - {name: nri, hostPath: {path: "/var/run/nri", type: DirectoryOrCreate}}
        - {name: cdi, hostPath: {path: /var/run/cdi, type: DirectoryOrCreate}}
        - {name: host, hostPath: {path: /}}
        - {name: sys, hostPath: {path: /sys}}
        - {name: cgroups, hostPath: {path: /sys/fs/cgroup}}
        - {name: proc, hostPath: {path: /proc}}
        - {name: device-plugins, hostPath: {path: /var/lib/kubelet/device-plugins, type: DirectoryOrCreate}}
        # The rest is for the agent alone.
        - name: pod-resources
          hostPath: {path: "/var/lib/kubelet/pod-resources", type: DirectoryOrCreate}
        - name: driver
          hostPath: {path: "/var/lib/kubelet/plugins/dra.cpu", type: DirectoryOrCreate}
        - name: plugins-registry
          hostPath: {path: "/var/lib/kubelet/plugins_registry", type: DirectoryOrCreate}
        - name: token
          projected:
            sources:
              - serviceAccountToken: {path: token}
              - configMap: {name: kube-root-ca.crt, items: [{key: ca.crt, path: ca.crt}]}

---
# Source: corral/templates/scheduler.yaml
apiVersion: apps/v1
kind: Deployment
metadata:
  name: corral-scheduler
  namespace: corral-system
  labels:
    app.kubernetes.io/name: corral
    app.kubernetes.io/component: scheduler
spec:
  replicas: 2
  selector:
    matchLabels:
      app.kubernetes.io/name: corral
      app.kubernetes.io/component: scheduler
  template:
    metadata:
      labels:
        app.kubernetes.io/component: scheduler
        app.kubernetes.io/name: corral
      annotations:
        tolerate-missing-plugins.noderesource.dev: "true"
        corral.nri.io/pod: shared
    spec:
      priorityClassName: "system-cluster-critical"
      serviceAccountName: corral-scheduler
      hostNetwork: false
      imagePullSecrets: []
      nodeSelector: {"kubernetes.io/os":"linux"}
      tolerations: []
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: corral
              app.kubernetes.io/component: scheduler
      containers:
        - name: scheduler
          image: "corral:dev"
          imagePullPolicy: IfNotPresent
          command: [corral-kube, scheduler]
          args:
            - --listen=:9443
            - --metrics-listen=:9470
            - --node-affinity=true
            - --pools=corral-system/corral-pools
            - --tls-secret=corral-system/corral-scheduler-tls
            - --service=corral-system/corral-scheduler
            - --external-cert=false
          ports:
            - {name: https, containerPort: 9443}
            - {name: metrics, containerPort: 9470}
          readinessProbe:
            httpGet: {scheme: HTTPS, path: /readyz, port: https}
            periodSeconds: 2
            timeoutSeconds: 5
          resources: {"requests":{"cpu":"20m","memory":"64Mi"}}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
            seccompProfile: {type: RuntimeDefault}
            runAsNonRoot: true
            runAsUser: 65534
---
# Source: corral/templates/webhooks.yaml
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  name: corral
webhooks:
  - name: pods.corral.nri.io
    admissionReviewVersions: [v1]
    sideEffects: None
    clientConfig:
      service: {namespace: corral-system, name: corral-scheduler, path: /mutate}
    failurePolicy: Fail
    timeoutSeconds: 10
    rules:
      - {apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods]}
    reinvocationPolicy: IfNeeded
    matchConditions:
      - name: foreign
        expression: >-
          !(request.namespace == "corral-system" && object.spec.?serviceAccountName.orValue("").startsWith("corral-")) &&
          !("kubernetes.io/config.mirror" in object.metadata.?annotations.orValue({}))
      - name: asks
        expression: >-
          ([object.metadata.?annotations.orValue({}), object.metadata.?labels.orValue({})] +
          (object.spec.containers + object.spec.?initContainers.orValue([])).map(c, c.?resources.?limits.orValue({}))
          ).exists(names, names.exists(k, ["corral.nri.io"].exists(p, k.lowerAscii().startsWith(p))))
  # Rules place pods that ask for nothing. This one matches all pods, so that it is called again for one that
  # has come to ask since. That may be after a timeout, so a pod waits for it twice at most.
  - name: other-pods.corral.nri.io
    admissionReviewVersions: [v1]
    sideEffects: None
    clientConfig:
      service: {namespace: corral-system, name: corral-scheduler, path: /mutate}
    failurePolicy: Ignore
    timeoutSeconds: 1
    rules:
      - {apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods]}
    reinvocationPolicy: IfNeeded
    matchConditions:
      - name: foreign
        expression: >-
          !(request.namespace == "corral-system" && object.spec.?serviceAccountName.orValue("").startsWith("corral-")) &&
          !("kubernetes.io/config.mirror" in object.metadata.?annotations.orValue({}))
  # Applying a converted pod's manifest again writes its ordinary requests back, which the API server would refuse.
  - name: converted-pods.corral.nri.io
    admissionReviewVersions: [v1]
    sideEffects: None
    clientConfig:
      service: {namespace: corral-system, name: corral-scheduler, path: /mutate}
    failurePolicy: Ignore
    timeoutSeconds: 2
    rules:
      - {apiGroups: [""], apiVersions: [v1], operations: [UPDATE], resources: [pods]}
    matchConditions:
      - name: changes-converted-pod
        expression: >-
          object.spec != oldObject.spec &&
          (oldObject.spec.containers + oldObject.spec.?initContainers.orValue([])).exists(c,
          c.?resources.?limits.orValue({}).exists(k, k.startsWith("corral.nri.io/batch-")))
---
# Source: corral/templates/webhooks.yaml
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  name: corral
webhooks:
  - name: pods.corral.nri.io
    admissionReviewVersions: [v1]
    sideEffects: None
    clientConfig:
      service: {namespace: corral-system, name: corral-scheduler, path: /validate}
    failurePolicy: Fail
    timeoutSeconds: 10
    rules:
      - {apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods]}
    matchConditions:
      - name: foreign
        expression: >-
          !(request.namespace == "corral-system" && object.spec.?serviceAccountName.orValue("").startsWith("corral-")) &&
          !("kubernetes.io/config.mirror" in object.metadata.?annotations.orValue({}))
      - name: asks
        expression: >-
          "webhook.corral.nri.io/recheck" in object.metadata.?annotations.orValue({}) ||
          ([object.metadata.?annotations.orValue({}), object.metadata.?labels.orValue({})] +
          (object.spec.containers + object.spec.?initContainers.orValue([])).map(c, c.?resources.?limits.orValue({}))
          ).exists(names, names.exists(k, ["corral.nri.io"].exists(p, k.lowerAscii().startsWith(p))))
  - name: changes.corral.nri.io
    admissionReviewVersions: [v1]
    sideEffects: None
    clientConfig:
      service: {namespace: corral-system, name: corral-scheduler, path: /validate}
    failurePolicy: Fail
    timeoutSeconds: 10
    rules:
      - {apiGroups: [""], apiVersions: [v1], operations: [UPDATE], resources: [pods, pods/resize]}
    matchConditions:
      - name: foreign
        expression: >-
          !(request.namespace == "corral-system" && object.spec.?serviceAccountName.orValue("").startsWith("corral-")) &&
          !("kubernetes.io/config.mirror" in object.metadata.?annotations.orValue({}))
      - name: changes-what-it-asks
        expression: >-
          request.?subResource.orValue("") == "resize" && object.spec != oldObject.spec && (request.userInfo.username == "system:serviceaccount:corral-system:corral-agent" || ([object.metadata.?annotations.orValue({}), object.metadata.?labels.orValue({})] +
          (object.spec.containers + object.spec.?initContainers.orValue([])).map(c, c.?resources.?limits.orValue({}))
          ).exists(names, names.exists(k, ["corral.nri.io"].exists(p, k.lowerAscii().startsWith(p))))) ||
          [[object, oldObject], [oldObject, object]].exists(pods, ["annotations", "labels"].exists(field,
          pods[0].metadata[?field].orValue({}).exists(k, ["corral.nri.io","extender.corral.nri.io/cpus"].exists(p, k.lowerAscii().startsWith(p)) &&
          k != "nokia.k8s.io/cpusets-configured" && pods[1].metadata[?field][?k] != pods[0].metadata[?field][?k])))
  - name: other-changes.corral.nri.io
    admissionReviewVersions: [v1]
    sideEffects: None
    clientConfig:
      service: {namespace: corral-system, name: corral-scheduler, path: /validate}
    failurePolicy: Ignore
    timeoutSeconds: 2
    rules:
      - {apiGroups: [""], apiVersions: [v1], operations: [UPDATE], resources: [pods, pods/resize]}
    matchConditions:
      - name: foreign
        expression: >-
          !(request.namespace == "corral-system" && object.spec.?serviceAccountName.orValue("").startsWith("corral-")) &&
          !("kubernetes.io/config.mirror" in object.metadata.?annotations.orValue({}))
      - name: changes-what-it-gets
        expression: >-
          request.?subResource.orValue("") == "resize" && object.spec != oldObject.spec || object.metadata.?labels != oldObject.metadata.?labels ||
          [[object, oldObject], [oldObject, object]].exists(pods, ["annotations", "labels"].exists(field,
          pods[0].metadata[?field].orValue({}).exists(k, ["nokia.k8s.io/","katalyst.kubewharf.io/","resource.katalyst.kubewharf.io/","koordinator.sh/","scheduling.koordinator.sh/resource-spec","scheduling.koordinator.sh/numa-topology-spec","kubernetes.io/batch-","cpu-load-balancing.crio.io","cpu-quota.crio.io","irq-load-balancing.crio.io","cpu-c-states.crio.io","cpu-freq-governor.crio.io","cpu-shared.crio.io","volcano.sh/numa-topology-policy"].exists(p, k.lowerAscii().startsWith(p)) &&
          k != "nokia.k8s.io/cpusets-configured" && pods[1].metadata[?field][?k] != pods[0].metadata[?field][?k])))
  # The pools must stay mendable while the webhook is down.
  - name: pools.corral.nri.io
    admissionReviewVersions: [v1]
    sideEffects: None
    clientConfig:
      service: {namespace: corral-system, name: corral-scheduler, path: /pools}
    failurePolicy: Ignore
    timeoutSeconds: 10
    rules:
      - {apiGroups: [""], apiVersions: [v1], operations: [CREATE, UPDATE], resources: [configmaps]}
    namespaceSelector:
      matchLabels: {kubernetes.io/metadata.name: "corral-system"}
    matchConditions:
      - name: pools
        expression: object.metadata.?name.orValue("") == "corral-pools"
  - name: workloads.corral.nri.io
    admissionReviewVersions: [v1]
    sideEffects: None
    clientConfig:
      service: {namespace: corral-system, name: corral-scheduler, path: /validate}
    failurePolicy: Ignore
    timeoutSeconds: 2
    rules:
      - {apiGroups: [apps], apiVersions: [v1], operations: [CREATE, UPDATE], resources: [deployments, statefulsets, daemonsets]}
      - {apiGroups: [batch], apiVersions: [v1], operations: [CREATE, UPDATE], resources: [jobs, cronjobs]}

---
# Source: corral/templates/agent-rbac.yaml
# RBAC cannot say "its own node", so this does. An eviction does not show its node, so the webhook checks those.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: corral-agent
spec:
  matchConstraints:
    resourceRules:
      - apiGroups: [""]
        apiVersions: [v1]
        operations: [UPDATE]
        resources: [nodes, nodes/status, pods, pods/resize, pods/status]
      - apiGroups: [corral.nri.io, nodeinfo.volcano.sh, topology.node.k8s.io]
        apiVersions: ["*"]
        operations: [CREATE, UPDATE, DELETE]
        resources: [nodestates, numatopologies, noderesourcetopologies]
      - apiGroups: [resource.k8s.io]
        apiVersions: ["*"]
        operations: [CREATE, UPDATE, DELETE]
        resources: [resourceslices]
  matchConditions:
    - name: agent
      expression: request.userInfo.username == "system:serviceaccount:corral-system:corral-agent"
  variables:
    - {name: labels, expression: "dyn(object.metadata).?labels.orValue({})"}
    - {name: oldLabels, expression: "dyn(oldObject.metadata).?labels.orValue({})"}
    - {name: ownLabels, expression: 'request.resource.resource == "nodes" ? ["corral.nri.io/ready"] : []'}
    # A slice's node and driver cannot change.
    - {name: slice, expression: 'dyn(request.operation == "CREATE" ? object : oldObject).spec'}
    - {name: status, expression: dyn(object).status}
    - {name: oldStatus, expression: dyn(oldObject).status}
  validations:
    - message: corral's agent may change only its own node, and the pods on it
      expression: >-
        (request.resource.resource == "pods" ? dyn(oldObject).spec.nodeName :
        request.resource.resource == "resourceslices" ? variables.slice.?nodeName.orValue("") : request.name)
        in request.userInfo.extra[?"authentication.kubernetes.io/node-name"].orValue([])
    - message: corral's agent may change only the ResourceSlices of the driver dra.cpu
      expression: request.resource.resource != "resourceslices" || variables.slice.driver == "dra.cpu"
    - message: corral's agent may change no spec, no owner, and no label but its node's corral.nri.io/ready
      expression: >-
        request.resource.group != "" ||
        (request.?subResource.orValue("") == "resize" || dyn(object).spec == dyn(oldObject).spec) &&
        variables.labels.all(k, k in variables.ownLabels || variables.labels[?k] == variables.oldLabels[?k]) &&
        variables.oldLabels.all(k, k in variables.ownLabels || k in variables.labels) &&
        dyn(object.metadata).?ownerReferences == dyn(oldObject.metadata).?ownerReferences
    - message: corral's agent may change nothing of a pod's status but the condition corral.nri.io/Placed
      expression: >-
        request.resource.resource != "pods" || request.?subResource.orValue("") != "status" ||
        variables.status.all(k, k == "conditions" || variables.status[?k] == variables.oldStatus[?k]) &&
        variables.oldStatus.all(k, k == "conditions" || k in variables.status) &&
        variables.status.?conditions.orValue([]).filter(c, c.type != "corral.nri.io/Placed") ==
        variables.oldStatus.?conditions.orValue([]).filter(c, c.type != "corral.nri.io/Placed")
---
# Source: corral/templates/janitor.yaml
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: corral-janitor
spec:
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], operations: [UPDATE], resources: [nodes, nodes/status]}
  matchConditions:
    - name: janitor
      expression: request.userInfo.username == "system:serviceaccount:corral-system:corral-scheduler"
  variables:
    - {name: labels, expression: "dyn(object.metadata).?labels.orValue({})"}
    - {name: oldLabels, expression: "dyn(oldObject.metadata).?labels.orValue({})"}
    - {name: annotations, expression: "dyn(object.metadata).?annotations.orValue({})"}
    - {name: oldAnnotations, expression: "dyn(oldObject.metadata).?annotations.orValue({})"}
    - {name: statuses, expression: "[[dyn(object).status, dyn(oldObject).status], [dyn(oldObject).status, dyn(object).status]]"}
    - name: batchResources
      expression: >-
        ["corral.nri.io/batch-cpu", "corral.nri.io/batch-memory", "kubernetes.io/batch-cpu", "kubernetes.io/batch-memory",
        "resource.katalyst.kubewharf.io/reclaimed_millicpu", "resource.katalyst.kubewharf.io/reclaimed_memory"]
  validations:
    - message: corral's janitor may change nothing of a node's status but its batch resources
      expression: >-
        variables.statuses.all(s, s[0].all(field, field in ["capacity", "allocatable"] ?
        s[0][field].all(k, k in variables.batchResources || s[0][field][?k] == s[1][?field][?k]) :
        s[0][?field] == s[1][?field]))
    - message: corral's janitor may only remove the label corral.nri.io/ready, and change the annotation corral.nri.io/offer
      expression: >-
        variables.labels.all(k, variables.labels[?k] == variables.oldLabels[?k]) &&
        variables.oldLabels.all(k, k == "corral.nri.io/ready" || k in variables.labels) &&
        dyn(object).spec == dyn(oldObject).spec &&
        variables.annotations.all(k, k == "corral.nri.io/offer" || variables.annotations[?k] == variables.oldAnnotations[?k]) &&
        variables.oldAnnotations.all(k, k == "corral.nri.io/offer" || k in variables.annotations) &&
        dyn(object.metadata).?finalizers == dyn(oldObject.metadata).?finalizers &&
        dyn(object.metadata).?ownerReferences == dyn(oldObject.metadata).?ownerReferences
---
# Source: corral/templates/agent-rbac.yaml
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: corral-agent
spec:
  policyName: corral-agent
  validationActions: [Deny]

---
# Source: corral/templates/janitor.yaml
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: corral-janitor
spec:
  policyName: corral-janitor
  validationActions: [Deny]
