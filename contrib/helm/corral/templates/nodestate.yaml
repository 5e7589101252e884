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
