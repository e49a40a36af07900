# Written by `cargo xtask crds` from the types in crates/api/.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: gameservers.agones.dev
spec:
  group: agones.dev
  names:
    kind: GameServer
    plural: gameservers
    shortNames:
    - gs
    singular: gameserver
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.state
      name: State
      type: string
    - jsonPath: .status.address
      name: Address
      type: string
    - jsonPath: .status.ports[0].port
      name: Port
      type: string
    - jsonPath: .status.nodeName
      name: Node
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1
    schema:
      openAPIV3Schema:
        description: "One dedicated game server: its Pod, its ports and its state."
        properties:
          spec:
            description: The desired state of a game server.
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
          status:
            description: The observed state of a game server.
            properties:
              address:
                description: The node's first external name or IP, else its first internal one.
                type: string
              addresses:
                description: All addresses of the node, then those of the Pod.
                items:
                  description: An address of the node or the Pod.
                  properties:
                    address:
                      description: An IP address or a DNS name.
                      type: string
                    type:
                      description: A node address type, or PodIP.
                      type: string
                  type: object
                nullable: true
                type: array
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
                description: The current counters.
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
                description: The current lists.
                maxProperties: 1000
                nullable: true
                type: object
              nodeName:
                description: The node of the Pod.
                type: string
              players:
                description: The players that the game reports as connected.
                nullable: true
                properties:
                  capacity:
                    description: The maximum number of players.
                    format: int64
                    type: integer
                  count:
                    description: The number of connected players.
                    format: int64
                    type: integer
                  ids:
                    description: The ids of the connected players.
                    items:
                      type: string
                    nullable: true
                    type: array
                type: object
              ports:
                description: The ports that players connect to, at `address`.
                items:
                  description: A port that players connect to.
                  properties:
                    name:
                      description: The port's name in the spec.
                      type: string
                    port:
                      description: The port number.
                      format: int32
                      type: integer
                  type: object
                nullable: true
                type: array
              reservedUntil:
                description: When a reservation ends.
                format: date-time
                nullable: true
                type: string
              state:
                description: The lifecycle state.
                enum:
                - PortAllocation
                - Creating
                - Starting
                - Scheduled
                - RequestReady
                - Ready
                - Reserved
                - Allocated
                - Shutdown
                - Error
                - Unhealthy
                type: string
            type: object
        required:
        - spec
        type: object
    selectableFields:
    - jsonPath: .status.state
    - jsonPath: .status.nodeName
    served: true
    storage: true
    subresources:
      scale:
        specReplicasPath: .spec.immutableReplicas
        statusReplicasPath: .status.immutableReplicas
