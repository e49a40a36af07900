# Written by `cargo xtask crds` from the types in crates/api/.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: fleetautoscalers.autoscaling.agones.dev
spec:
  group: autoscaling.agones.dev
  names:
    kind: FleetAutoscaler
    plural: fleetautoscalers
    shortNames:
    - fas
    singular: fleetautoscaler
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.fleetName
      name: Fleet
      type: string
    - jsonPath: .status.lastAppliedPolicy
      name: Policy
      type: string
    - jsonPath: .status.desiredReplicas
      name: Desired
      type: integer
    - jsonPath: .status.ableToScale
      name: Able
      type: boolean
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1
    schema:
      openAPIV3Schema:
        description: Sets a Fleet's size by a policy.
        properties:
          spec:
            description: Which Fleet to scale, and how.
            properties:
              fleetName:
                description: A Fleet in the same namespace.
                maxLength: 63
                minLength: 1
                type: string
              policy:
                description: How to size the Fleet. `type` names the one other field that is read.
                properties:
                  buffer:
                    description: Keeps a number of servers beyond the Allocated ones.
                    nullable: true
                    properties:
                      bufferSize:
                        description: A number of servers, or a percentage of the Fleet.
                        x-kubernetes-int-or-string: true
                      maxReplicas:
                        description: The maximum size of the Fleet.
                        format: int32
                        maximum: 2147483647
                        minimum: 1
                        type: integer
                      minReplicas:
                        description: The minimum size of the Fleet.
                        format: int32
                        maximum: 2147483647
                        minimum: 0
                        type: integer
                    required:
                    - maxReplicas
                    type: object
                  chain:
                    description: Policies in order. The first that is active and succeeds decides.
                    items:
                      description: How to size the Fleet. `type` names the one other field that is read.
                      properties:
                        buffer:
                          description: Keeps a number of servers beyond the Allocated ones.
                          nullable: true
                          properties:
                            bufferSize:
                              description: A number of servers, or a percentage of the Fleet.
                              x-kubernetes-int-or-string: true
                            maxReplicas:
                              description: The maximum size of the Fleet.
                              format: int32
                              maximum: 2147483647
                              minimum: 1
                              type: integer
                            minReplicas:
                              description: The minimum size of the Fleet.
                              format: int32
                              maximum: 2147483647
                              minimum: 0
                              type: integer
                          required:
                          - maxReplicas
                          type: object
                        counter:
                          description: Keeps free capacity in a counter, summed over the Fleet.
                          nullable: true
                          properties:
                            bufferSize:
                              description: "The free capacity to keep: a number, or a percentage."
                              x-kubernetes-int-or-string: true
                            key:
                              description: A counter or list of the Fleet's template.
                              type: string
                            maxCapacity:
                              description: The maximum total capacity.
                              format: int64
                              minimum: 1
                              type: integer
                            minCapacity:
                              description: The minimum total capacity.
                              format: int64
                              minimum: 0
                              type: integer
                          required:
                          - key
                          - bufferSize
                          - maxCapacity
                          type: object
                        id:
                          description: Names the entry in lastAppliedPolicy.
                          type: string
                        list:
                          description: Keeps free capacity in a list, summed over the Fleet.
                          nullable: true
                          properties:
                            bufferSize:
                              description: "The free capacity to keep: a number, or a percentage."
                              x-kubernetes-int-or-string: true
                            key:
                              description: A counter or list of the Fleet's template.
                              type: string
                            maxCapacity:
                              description: The maximum total capacity.
                              format: int64
                              minimum: 1
                              type: integer
                            minCapacity:
                              description: The minimum total capacity.
                              format: int64
                              minimum: 0
                              type: integer
                          required:
                          - key
                          - bufferSize
                          - maxCapacity
                          type: object
                        schedule:
                          description: Applies another policy at certain times.
                          properties:
                            activePeriod:
                              description: A recurring period within `between`.
                              properties:
                                duration:
                                  description: How long each period lasts, such as 2h45m. Without it a period never ends.
                                  type: string
                                startCron:
                                  description: >-
                                    When each period starts, in five cron fields. Without it the schedule is always
                                    active.
                                  type: string
                                timezone:
                                  description: An IANA zone, such as Europe/Berlin. Default UTC.
                                  type: string
                              type: object
                            between:
                              description: The schedule's first and last moment, in RFC 3339. Either may be omitted.
                              properties:
                                end:
                                  description: The last moment.
                                  format: date-time
                                  nullable: true
                                  type: string
                                start:
                                  description: The first moment.
                                  format: date-time
                                  nullable: true
                                  type: string
                              type: object
                            policy:
                              description: The policy that applies while the schedule is active.
                              properties:
                                buffer:
                                  description: Keeps a number of servers beyond the Allocated ones.
                                  nullable: true
                                  properties:
                                    bufferSize:
                                      description: A number of servers, or a percentage of the Fleet.
                                      x-kubernetes-int-or-string: true
                                    maxReplicas:
                                      description: The maximum size of the Fleet.
                                      format: int32
                                      maximum: 2147483647
                                      minimum: 1
                                      type: integer
                                    minReplicas:
                                      description: The minimum size of the Fleet.
                                      format: int32
                                      maximum: 2147483647
                                      minimum: 0
                                      type: integer
                                  required:
                                  - maxReplicas
                                  type: object
                                counter:
                                  description: Keeps free capacity in a counter, summed over the Fleet.
                                  nullable: true
                                  properties:
                                    bufferSize:
                                      description: "The free capacity to keep: a number, or a percentage."
                                      x-kubernetes-int-or-string: true
                                    key:
                                      description: A counter or list of the Fleet's template.
                                      type: string
                                    maxCapacity:
                                      description: The maximum total capacity.
                                      format: int64
                                      minimum: 1
                                      type: integer
                                    minCapacity:
                                      description: The minimum total capacity.
                                      format: int64
                                      minimum: 0
                                      type: integer
                                  required:
                                  - key
                                  - bufferSize
                                  - maxCapacity
                                  type: object
                                list:
                                  description: Keeps free capacity in a list, summed over the Fleet.
                                  nullable: true
                                  properties:
                                    bufferSize:
                                      description: "The free capacity to keep: a number, or a percentage."
                                      x-kubernetes-int-or-string: true
                                    key:
                                      description: A counter or list of the Fleet's template.
                                      type: string
                                    maxCapacity:
                                      description: The maximum total capacity.
                                      format: int64
                                      minimum: 1
                                      type: integer
                                    minCapacity:
                                      description: The minimum total capacity.
                                      format: int64
                                      minimum: 0
                                      type: integer
                                  required:
                                  - key
                                  - bufferSize
                                  - maxCapacity
                                  type: object
                                type:
                                  description: Which policy applies.
                                  enum:
                                  - Buffer
                                  - Counter
                                  - List
                                  - Webhook
                                  - Wasm
                                  - Schedule
                                  - Chain
                                  type: string
                                wasm:
                                  description: An Extism plugin that returns the size.
                                  nullable: true
                                  properties:
                                    config:
                                      additionalProperties:
                                        type: string
                                      description: Values that the plugin can read.
                                      type: object
                                    from:
                                      description: Where the module is downloaded from.
                                      properties:
                                        url:
                                          description: "The module's endpoint: either `url` or `service`."
                                          properties:
                                            caBundle:
                                              description: >-
                                                The PEM certificates to trust, in base64. With them, a `service` is called over
                                                https.
                                              format: byte
                                              nullable: true
                                              type: string
                                            service:
                                              description: A Service in this cluster.
                                              nullable: true
                                              properties:
                                                name:
                                                  description: The Service's name.
                                                  type: string
                                                namespace:
                                                  description: Default `default`.
                                                  type: string
                                                path:
                                                  description: The URL path.
                                                  nullable: true
                                                  type: string
                                                port:
                                                  description: Default 8000.
                                                  maximum: 65535
                                                  minimum: 1
                                                  nullable: true
                                                  type: integer
                                              required:
                                              - name
                                              type: object
                                            url:
                                              description: An HTTP or HTTPS URL.
                                              nullable: true
                                              type: string
                                          type: object
                                      required:
                                      - url
                                      type: object
                                    function:
                                      default: scale
                                      description: The exported function to call.
                                      type: string
                                    hash:
                                      description: The module's SHA-256, in hex. Any other module is rejected.
                                      pattern: ^[a-fA-F0-9]{64}$
                                      type: string
                                  required:
                                  - from
                                  type: object
                                webhook:
                                  description: "An HTTP endpoint that returns the size: either `url` or `service`."
                                  nullable: true
                                  properties:
                                    caBundle:
                                      description: >-
                                        The PEM certificates to trust, in base64. With them, a `service` is called over
                                        https.
                                      format: byte
                                      nullable: true
                                      type: string
                                    service:
                                      description: A Service in this cluster.
                                      nullable: true
                                      properties:
                                        name:
                                          description: The Service's name.
                                          type: string
                                        namespace:
                                          description: Default `default`.
                                          type: string
                                        path:
                                          description: The URL path.
                                          nullable: true
                                          type: string
                                        port:
                                          description: Default 8000.
                                          maximum: 65535
                                          minimum: 1
                                          nullable: true
                                          type: integer
                                      required:
                                      - name
                                      type: object
                                    url:
                                      description: An HTTP or HTTPS URL.
                                      nullable: true
                                      type: string
                                  type: object
                              required:
                              - type
                              type: object
                          required:
                          - policy
                          type: object
                        type:
                          description: Which policy applies.
                          enum:
                          - Buffer
                          - Counter
                          - List
                          - Webhook
                          - Wasm
                          - Schedule
                          - Chain
                          type: string
                        wasm:
                          description: An Extism plugin that returns the size.
                          nullable: true
                          properties:
                            config:
                              additionalProperties:
                                type: string
                              description: Values that the plugin can read.
                              type: object
                            from:
                              description: Where the module is downloaded from.
                              properties:
                                url:
                                  description: "The module's endpoint: either `url` or `service`."
                                  properties:
                                    caBundle:
                                      description: >-
                                        The PEM certificates to trust, in base64. With them, a `service` is called over
                                        https.
                                      format: byte
                                      nullable: true
                                      type: string
                                    service:
                                      description: A Service in this cluster.
                                      nullable: true
                                      properties:
                                        name:
                                          description: The Service's name.
                                          type: string
                                        namespace:
                                          description: Default `default`.
                                          type: string
                                        path:
                                          description: The URL path.
                                          nullable: true
                                          type: string
                                        port:
                                          description: Default 8000.
                                          maximum: 65535
                                          minimum: 1
                                          nullable: true
                                          type: integer
                                      required:
                                      - name
                                      type: object
                                    url:
                                      description: An HTTP or HTTPS URL.
                                      nullable: true
                                      type: string
                                  type: object
                              required:
                              - url
                              type: object
                            function:
                              default: scale
                              description: The exported function to call.
                              type: string
                            hash:
                              description: The module's SHA-256, in hex. Any other module is rejected.
                              pattern: ^[a-fA-F0-9]{64}$
                              type: string
                          required:
                          - from
                          type: object
                        webhook:
                          description: "An HTTP endpoint that returns the size: either `url` or `service`."
                          nullable: true
                          properties:
                            caBundle:
                              description: >-
                                The PEM certificates to trust, in base64. With them, a `service` is called over
                                https.
                              format: byte
                              nullable: true
                              type: string
                            service:
                              description: A Service in this cluster.
                              nullable: true
                              properties:
                                name:
                                  description: The Service's name.
                                  type: string
                                namespace:
                                  description: Default `default`.
                                  type: string
                                path:
                                  description: The URL path.
                                  nullable: true
                                  type: string
                                port:
                                  description: Default 8000.
                                  maximum: 65535
                                  minimum: 1
                                  nullable: true
                                  type: integer
                              required:
                              - name
                              type: object
                            url:
                              description: An HTTP or HTTPS URL.
                              nullable: true
                              type: string
                          type: object
                      required:
                      - type
                      type: object
                    type: array
                  counter:
                    description: Keeps free capacity in a counter, summed over the Fleet.
                    nullable: true
                    properties:
                      bufferSize:
                        description: "The free capacity to keep: a number, or a percentage."
                        x-kubernetes-int-or-string: true
                      key:
                        description: A counter or list of the Fleet's template.
                        type: string
                      maxCapacity:
                        description: The maximum total capacity.
                        format: int64
                        minimum: 1
                        type: integer
                      minCapacity:
                        description: The minimum total capacity.
                        format: int64
                        minimum: 0
                        type: integer
                    required:
                    - key
                    - bufferSize
                    - maxCapacity
                    type: object
                  list:
                    description: Keeps free capacity in a list, summed over the Fleet.
                    nullable: true
                    properties:
                      bufferSize:
                        description: "The free capacity to keep: a number, or a percentage."
                        x-kubernetes-int-or-string: true
                      key:
                        description: A counter or list of the Fleet's template.
                        type: string
                      maxCapacity:
                        description: The maximum total capacity.
                        format: int64
                        minimum: 1
                        type: integer
                      minCapacity:
                        description: The minimum total capacity.
                        format: int64
                        minimum: 0
                        type: integer
                    required:
                    - key
                    - bufferSize
                    - maxCapacity
                    type: object
                  schedule:
                    description: Applies another policy at certain times.
                    properties:
                      activePeriod:
                        description: A recurring period within `between`.
                        properties:
                          duration:
                            description: How long each period lasts, such as 2h45m. Without it a period never ends.
                            type: string
                          startCron:
                            description: >-
                              When each period starts, in five cron fields. Without it the schedule is always
                              active.
                            type: string
                          timezone:
                            description: An IANA zone, such as Europe/Berlin. Default UTC.
                            type: string
                        type: object
                      between:
                        description: The schedule's first and last moment, in RFC 3339. Either may be omitted.
                        properties:
                          end:
                            description: The last moment.
                            format: date-time
                            nullable: true
                            type: string
                          start:
                            description: The first moment.
                            format: date-time
                            nullable: true
                            type: string
                        type: object
                      policy:
                        description: The policy that applies while the schedule is active.
                        properties:
                          buffer:
                            description: Keeps a number of servers beyond the Allocated ones.
                            nullable: true
                            properties:
                              bufferSize:
                                description: A number of servers, or a percentage of the Fleet.
                                x-kubernetes-int-or-string: true
                              maxReplicas:
                                description: The maximum size of the Fleet.
                                format: int32
                                maximum: 2147483647
                                minimum: 1
                                type: integer
                              minReplicas:
                                description: The minimum size of the Fleet.
                                format: int32
                                maximum: 2147483647
                                minimum: 0
                                type: integer
                            required:
                            - maxReplicas
                            type: object
                          counter:
                            description: Keeps free capacity in a counter, summed over the Fleet.
                            nullable: true
                            properties:
                              bufferSize:
                                description: "The free capacity to keep: a number, or a percentage."
                                x-kubernetes-int-or-string: true
                              key:
                                description: A counter or list of the Fleet's template.
                                type: string
                              maxCapacity:
                                description: The maximum total capacity.
                                format: int64
                                minimum: 1
                                type: integer
                              minCapacity:
                                description: The minimum total capacity.
                                format: int64
                                minimum: 0
                                type: integer
                            required:
                            - key
                            - bufferSize
                            - maxCapacity
                            type: object
                          list:
                            description: Keeps free capacity in a list, summed over the Fleet.
                            nullable: true
                            properties:
                              bufferSize:
                                description: "The free capacity to keep: a number, or a percentage."
                                x-kubernetes-int-or-string: true
                              key:
                                description: A counter or list of the Fleet's template.
                                type: string
                              maxCapacity:
                                description: The maximum total capacity.
                                format: int64
                                minimum: 1
                                type: integer
                              minCapacity:
                                description: The minimum total capacity.
                                format: int64
                                minimum: 0
                                type: integer
                            required:
                            - key
                            - bufferSize
                            - maxCapacity
                            type: object
                          type:
                            description: Which policy applies.
                            enum:
                            - Buffer
                            - Counter
                            - List
                            - Webhook
                            - Wasm
                            - Schedule
                            - Chain
                            type: string
                          wasm:
                            description: An Extism plugin that returns the size.
                            nullable: true
                            properties:
                              config:
                                additionalProperties:
                                  type: string
                                description: Values that the plugin can read.
                                type: object
                              from:
                                description: Where the module is downloaded from.
                                properties:
                                  url:
                                    description: "The module's endpoint: either `url` or `service`."
                                    properties:
                                      caBundle:
                                        description: >-
                                          The PEM certificates to trust, in base64. With them, a `service` is called over
                                          https.
                                        format: byte
                                        nullable: true
                                        type: string
                                      service:
                                        description: A Service in this cluster.
                                        nullable: true
                                        properties:
                                          name:
                                            description: The Service's name.
                                            type: string
                                          namespace:
                                            description: Default `default`.
                                            type: string
                                          path:
                                            description: The URL path.
                                            nullable: true
                                            type: string
                                          port:
                                            description: Default 8000.
                                            maximum: 65535
                                            minimum: 1
                                            nullable: true
                                            type: integer
                                        required:
                                        - name
                                        type: object
                                      url:
                                        description: An HTTP or HTTPS URL.
                                        nullable: true
                                        type: string
                                    type: object
                                required:
                                - url
                                type: object
                              function:
                                default: scale
                                description: The exported function to call.
                                type: string
                              hash:
                                description: The module's SHA-256, in hex. Any other module is rejected.
                                pattern: ^[a-fA-F0-9]{64}$
                                type: string
                            required:
                            - from
                            type: object
                          webhook:
                            description: "An HTTP endpoint that returns the size: either `url` or `service`."
                            nullable: true
                            properties:
                              caBundle:
                                description: >-
                                  The PEM certificates to trust, in base64. With them, a `service` is called over
                                  https.
                                format: byte
                                nullable: true
                                type: string
                              service:
                                description: A Service in this cluster.
                                nullable: true
                                properties:
                                  name:
                                    description: The Service's name.
                                    type: string
                                  namespace:
                                    description: Default `default`.
                                    type: string
                                  path:
                                    description: The URL path.
                                    nullable: true
                                    type: string
                                  port:
                                    description: Default 8000.
                                    maximum: 65535
                                    minimum: 1
                                    nullable: true
                                    type: integer
                                required:
                                - name
                                type: object
                              url:
                                description: An HTTP or HTTPS URL.
                                nullable: true
                                type: string
                            type: object
                        required:
                        - type
                        type: object
                    required:
                    - policy
                    type: object
                  type:
                    description: Which policy applies.
                    enum:
                    - Buffer
                    - Counter
                    - List
                    - Webhook
                    - Wasm
                    - Schedule
                    - Chain
                    type: string
                  wasm:
                    description: An Extism plugin that returns the size.
                    nullable: true
                    properties:
                      config:
                        additionalProperties:
                          type: string
                        description: Values that the plugin can read.
                        type: object
                      from:
                        description: Where the module is downloaded from.
                        properties:
                          url:
                            description: "The module's endpoint: either `url` or `service`."
                            properties:
                              caBundle:
                                description: >-
                                  The PEM certificates to trust, in base64. With them, a `service` is called over
                                  https.
                                format: byte
                                nullable: true
                                type: string
                              service:
                                description: A Service in this cluster.
                                nullable: true
                                properties:
                                  name:
                                    description: The Service's name.
                                    type: string
                                  namespace:
                                    description: Default `default`.
                                    type: string
                                  path:
                                    description: The URL path.
                                    nullable: true
                                    type: string
                                  port:
                                    description: Default 8000.
                                    maximum: 65535
                                    minimum: 1
                                    nullable: true
                                    type: integer
                                required:
                                - name
                                type: object
                              url:
                                description: An HTTP or HTTPS URL.
                                nullable: true
                                type: string
                            type: object
                        required:
                        - url
                        type: object
                      function:
                        default: scale
                        description: The exported function to call.
                        type: string
                      hash:
                        description: The module's SHA-256, in hex. Any other module is rejected.
                        pattern: ^[a-fA-F0-9]{64}$
                        type: string
                    required:
                    - from
                    type: object
                  webhook:
                    description: "An HTTP endpoint that returns the size: either `url` or `service`."
                    nullable: true
                    properties:
                      caBundle:
                        description: >-
                          The PEM certificates to trust, in base64. With them, a `service` is called over
                          https.
                        format: byte
                        nullable: true
                        type: string
                      service:
                        description: A Service in this cluster.
                        nullable: true
                        properties:
                          name:
                            description: The Service's name.
                            type: string
                          namespace:
                            description: Default `default`.
                            type: string
                          path:
                            description: The URL path.
                            nullable: true
                            type: string
                          port:
                            description: Default 8000.
                            maximum: 65535
                            minimum: 1
                            nullable: true
                            type: integer
                        required:
                        - name
                        type: object
                      url:
                        description: An HTTP or HTTPS URL.
                        nullable: true
                        type: string
                    type: object
                required:
                - type
                type: object
              sync:
                description: >-
                  How often the policy runs. Buffer, Counter and List policies also scale up in
                  between.
                properties:
                  fixedInterval:
                    description: The interval.
                    properties:
                      seconds:
                        description: Default 30.
                        format: int32
                        maximum: 2147483647
                        minimum: 1
                        type: integer
                    type: object
                  type:
                    description: Always FixedInterval.
                    enum:
                    - FixedInterval
                    type: string
                type: object
            required:
            - fleetName
            - policy
            type: object
          status:
            description: What the autoscaler last decided.
            properties:
              ableToScale:
                description: >-
                  False when the Fleet is missing or the policy fails. The Ready condition says
                  why.
                type: boolean
              conditions:
                description: The Ready condition.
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
              currentReplicas:
                description: The Fleet's replica count at the last evaluation.
                format: int64
                type: integer
              desiredReplicas:
                description: The replica count that the policy recommended.
                format: int64
                type: integer
              lastAppliedPolicy:
                description: The policy's type, or `Chain:<id>:<type>`. Empty when no policy applies.
                type: string
              lastScaleTime:
                description: When the autoscaler last changed the Fleet's size.
                format: date-time
                nullable: true
                type: string
              observedGeneration:
                description: The `metadata.generation` that this status reflects.
                format: int64
                type: integer
              scalingLimited:
                description: Whether the policy's minimum or maximum decided the size.
                type: boolean
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      status: {}
