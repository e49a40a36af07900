# Written by `cargo xtask crds` from the types in crates/api/.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: fleets.agones.dev
spec:
  group: agones.dev
  names:
    kind: Fleet
    plural: fleets
    shortNames:
    - flt
    singular: fleet
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.scheduling
      name: Scheduling
      type: string
    - jsonPath: .spec.replicas
      name: Desired
      type: integer
    - jsonPath: .status.replicas
      name: Current
      type: integer
    - jsonPath: .status.allocatedReplicas
      name: Allocated
      type: integer
    - jsonPath: .status.readyReplicas
      name: Ready
      type: integer
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1
    schema:
      openAPIV3Schema:
        description: A number of game servers, kept running and rolled from version to version.
        properties:
          spec:
            description: The desired state of a Fleet.
            properties:
              allocationOverflow:
                description: >-
                  Labels and annotations for Allocated servers in excess after a scale-down or a
                  rollout.
                nullable: true
                properties:
                  annotations:
                    additionalProperties:
                      type: string
                    description: Annotations to set.
                    type: object
                  labels:
                    additionalProperties:
                      type: string
                    description: Labels to set.
                    type: object
                type: object
              priorities:
                description: Which servers a scale-down removes first.
                items:
                  description: Orders servers by the available capacity of a counter or list.
                  properties:
                    key:
                      description: The name of the counter or list.
                      type: string
                    order:
                      description: Ascending (the default) or Descending.
                      enum:
                      - Ascending
                      - Descending
                      type: string
                    type:
                      description: Counter or List.
                      enum:
                      - Counter
                      - List
                      type: string
                  required:
                  - type
                  - key
                  type: object
                nullable: true
                type: array
              replicas:
                default: 0
                description: How many servers to keep, Allocated and Reserved ones included.
                format: int32
                maximum: 2147483647
                minimum: 0
                type: integer
              scheduling:
                description: Packed (the default) fills few nodes; Distributed spreads over all of them.
                enum:
                - Packed
                - Distributed
                type: string
              strategy:
                description: >-
                  How a changed template reaches the servers. Allocated and Reserved servers
                  finish first.
                properties:
                  rollingUpdate:
                    description: The limits of a rolling update.
                    nullable: true
                    properties:
                      maxSurge:
                        description: |-
                          How many servers may exist beyond `replicas`: a number, or a percentage of `replicas`.
                          Default 25%.
                        x-kubernetes-int-or-string: true
                      maxUnavailable:
                        description: |-
                          How many Ready servers may be missing: a number, or a percentage of those desired. Default
                          25%.
                        x-kubernetes-int-or-string: true
                    type: object
                  type:
                    description: >-
                      RollingUpdate (the default) replaces a share at a time; Recreate, every idle
                      server at once.
                    enum:
                    - RollingUpdate
                    - Recreate
                    nullable: true
                    type: string
                type: object
              template:
                description: What each server is made from.
                properties:
                  metadata:
                    description: Labels and annotations for each server.
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  spec:
                    description: The spec of each server.
                    properties:
                      container:
                        description: The container that runs the game. Optional when the template has only one.
                        maxLength: 63
                        type: string
                      counters:
                        additionalProperties:
                          description: A number between 0 and its capacity.
                          properties:
                            capacity:
                              default: 1000
                              description: The maximum value.
                              format: int64
                              minimum: 0
                              type: integer
                            count:
                              default: 0
                              description: The current value.
                              format: int64
                              minimum: 0
                              type: integer
                          type: object
                        description: The counters, with their first values.
                        maxProperties: 1000
                        nullable: true
                        type: object
                      eviction:
                        description: What may evict the server's Pod.
                        properties:
                          safe:
                            description: "Never (the default): nothing. OnUpgrade: a node drain. Always: the cluster autoscaler too."
                            enum:
                            - Never
                            - OnUpgrade
                            - Always
                            type: string
                        type: object
                      health:
                        description: How missed health pings make a server Unhealthy. A 0 takes the default.
                        properties:
                          disabled:
                            description: Turns health checking off.
                            type: boolean
                          failureThreshold:
                            description: Failed checks in a row that make the server Unhealthy. Default 3.
                            format: int32
                            maximum: 2147483647
                            minimum: 0
                            type: integer
                          initialDelaySeconds:
                            description: Seconds from the game container's start to the first check. Default 5.
                            format: int32
                            maximum: 2147483647
                            minimum: 0
                            type: integer
                          periodSeconds:
                            description: Seconds between checks. Default 5.
                            format: int32
                            maximum: 2147483647
                            minimum: 0
                            type: integer
                        type: object
                      immutableReplicas:
                        default: 1
                        description: Always 1. It lets a disruption budget count the Pod.
                        format: int32
                        maximum: 1
                        minimum: 1
                        type: integer
                      lists:
                        additionalProperties:
                          description: Ordered, unique values, up to a capacity.
                          properties:
                            capacity:
                              default: 1000
                              description: The maximum number of values.
                              format: int64
                              minimum: 0
                              type: integer
                            values:
                              default: []
                              description: The values, in order of insertion.
                              items:
                                type: string
                              type: array
                          type: object
                        description: The lists, with their first values.
                        maxProperties: 1000
                        nullable: true
                        type: object
                      players:
                        description: Player tracking.
                        nullable: true
                        properties:
                          initialCapacity:
                            description: How many players may connect, until the game changes it.
                            format: int64
                            minimum: 0
                            type: integer
                        type: object
                      ports:
                        description: The ports that players connect to.
                        items:
                          description: One port of a game server.
                          properties:
                            container:
                              description: "The container that listens. Default: the game's."
                              type: string
                            containerPort:
                              description: The port that the container listens on. Required for Dynamic and Static.
                              format: int32
                              maximum: 65535
                              minimum: 1
                              type: integer
                            hostPort:
                              description: The port on the node. Given for Static; filled in for Dynamic and Passthrough.
                              format: int32
                              maximum: 65535
                              minimum: 1
                              type: integer
                            name:
                              description: The port's name in the status.
                              type: string
                            portPolicy:
                              description: |-
                                Dynamic (the default): a free host port. Static: the given one. Passthrough: a free host
                                port, which is the container's port too. None: no host port.
                              enum:
                              - Dynamic
                              - Static
                              - Passthrough
                              - None
                              type: string
                            protocol:
                              description: Default UDP. TCPUDP opens both, on one number.
                              enum:
                              - UDP
                              - TCP
                              - TCPUDP
                              type: string
                            range:
                              description: |-
                                The install's port range that a Dynamic or Passthrough port is taken from. Default
                                `default`.
                              type: string
                          type: object
                        nullable: true
                        type: array
                      scheduling:
                        description: Packed (the default) fills few nodes; Distributed spreads over all of them.
                        enum:
                        - Packed
                        - Distributed
                        type: string
                      sdkServer:
                        description: Settings of the SDK sidecar.
                        properties:
                          grpcPort:
                            description: Default 9357.
                            format: int32
                            maximum: 65535
                            minimum: 1
                            type: integer
                          httpPort:
                            description: Default 9358.
                            format: int32
                            maximum: 65535
                            minimum: 1
                            type: integer
                          logLevel:
                            description: How much the sidecar logs. Default Info.
                            enum:
                            - Error
                            - Info
                            - Debug
                            - Trace
                            type: string
                        type: object
                      template:
                        description: The Pod template. See `kubectl explain podtemplate.template` for its fields.
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                    required:
                    - template
                    type: object
                required:
                - spec
                type: object
            required:
            - template
            type: object
          status:
            description: The Fleet's servers, summed, and its conditions.
            properties:
              allocatedReplicas:
                description: The number of Allocated servers.
                format: int64
                type: integer
              allocations:
                description: How many times a server has become Allocated.
                format: int64
                type: integer
              conditions:
                description: Available, Ready, Reconciling and Stalled.
                items:
                  description: A standard Kubernetes condition.
                  properties:
                    lastTransitionTime:
                      description: When `status` last changed.
                      format: date-time
                      nullable: true
                      type: string
                    message:
                      description: An explanation for people.
                      type: string
                    observedGeneration:
                      description: The `metadata.generation` that this condition reflects.
                      format: int64
                      type: integer
                    reason:
                      description: A code for programs.
                      type: string
                    status:
                      description: True or False.
                      type: string
                    type:
                      description: The name of the condition.
                      type: string
                  type: object
                type: array
              counters:
                additionalProperties:
                  description: One counter or list, summed over all servers and over the Allocated ones.
                  properties:
                    allocatedCapacity:
                      description: The total capacity of Allocated servers.
                      format: int64
                      type: integer
                    allocatedCount:
                      description: The total count of Allocated servers.
                      format: int64
                      type: integer
                    capacity:
                      description: The total capacity.
                      format: int64
                      type: integer
                    count:
                      description: The total count.
                      format: int64
                      type: integer
                  type: object
                description: The totals of each counter.
                type: object
              labelSelector:
                description: Selects the Fleet's servers and their Pods.
                type: string
              lists:
                additionalProperties:
                  description: One counter or list, summed over all servers and over the Allocated ones.
                  properties:
                    allocatedCapacity:
                      description: The total capacity of Allocated servers.
                      format: int64
                      type: integer
                    allocatedCount:
                      description: The total count of Allocated servers.
                      format: int64
                      type: integer
                    capacity:
                      description: The total capacity.
                      format: int64
                      type: integer
                    count:
                      description: The total count.
                      format: int64
                      type: integer
                  type: object
                description: The totals of each list.
                type: object
              observedGeneration:
                description: The `metadata.generation` that this status reflects.
                format: int64
                type: integer
              players:
                description: Players, summed over Ready, Reserved and Allocated servers.
                properties:
                  capacity:
                    description: The total player capacity.
                    format: int64
                    type: integer
                  count:
                    description: The number of connected players.
                    format: int64
                    type: integer
                type: object
              readyReplicas:
                description: The number of Ready servers.
                format: int64
                type: integer
              replicas:
                description: The number of servers.
                format: int64
                type: integer
              reservedReplicas:
                description: The number of Reserved servers.
                format: int64
                type: integer
              updatedReplicas:
                description: How many of `replicas` have the current template.
                format: int64
                type: integer
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      scale:
        labelSelectorPath: .status.labelSelector
        specReplicasPath: .spec.replicas
        statusReplicasPath: .status.replicas
      status: {}
