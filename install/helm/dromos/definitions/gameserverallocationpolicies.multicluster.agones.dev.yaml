# Written by `cargo xtask crds` from the types in crates/api/.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: gameserverallocationpolicies.multicluster.agones.dev
spec:
  group: multicluster.agones.dev
  names:
    kind: GameServerAllocationPolicy
    plural: gameserverallocationpolicies
    shortNames:
    - gsap
    singular: gameserverallocationpolicy
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.connectionInfo.clusterName
      name: Cluster
      type: string
    - jsonPath: .spec.priority
      name: Priority
      type: integer
    - jsonPath: .spec.weight
      name: Weight
      type: integer
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1
    schema:
      openAPIV3Schema:
        description: A cluster that multi-cluster allocations in this namespace may use.
        properties:
          spec:
            description: A cluster to allocate from, and its priority.
            properties:
              connectionInfo:
                description: How to reach the cluster.
                properties:
                  allocationEndpoints:
                    description: >-
                      The cluster's allocator service, as `host` or `host:port`. None means this
                      cluster.
                    items:
                      type: string
                    type: array
                  clusterName:
                    description: A request tries each name once.
                    type: string
                  namespace:
                    description: The namespace to allocate in, in that cluster.
                    type: string
                  secretName:
                    description: |-
                      A Secret beside this policy, with the client's `tls.crt` and `tls.key`, and optionally the
                      server's `ca.crt`.
                    type: string
                  serverCa:
                    description: PEM certificates that the server is verified against, in base64.
                    format: byte
                    type: string
                required:
                - namespace
                type: object
              priority:
                description: The lowest is tried first.
                format: int32
                minimum: 0
                type: integer
              weight:
                description: This cluster's share among those of equal priority. At 0 it is never tried.
                format: int64
                minimum: 0
                type: integer
            required:
            - priority
            - weight
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
