# Written by `make generate`. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: allocationpolicies.viru.dev
  annotations:
    helm.sh/resource-policy: keep
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
spec:
  group: viru.dev
  scope: Namespaced
  names:
    kind: AllocationPolicy
    plural: allocationpolicies
    singular: allocationpolicy
  versions:
  - name: v1alpha1
    served: true
    storage: true
    subresources:
      status: {}
    additionalPrinterColumns:
    - name: Target
      type: string
      jsonPath: .spec.targetRef.name
      priority: 0
    - name: Mode
      type: string
      jsonPath: .spec.mode
      priority: 0
    - name: Demand
      type: number
      jsonPath: .status.demand
      priority: 0
    - name: Current
      type: integer
      jsonPath: .status.currentReplicas
      priority: 0
    - name: Recommended
      type: integer
      jsonPath: .status.recommendedReplicas
      priority: 0
    - name: Ready
      type: string
      jsonPath: .status.conditions[?(@.type=="Ready")].status
      priority: 0
    - name: Reason
      type: string
      jsonPath: .status.conditions[?(@.type=="Ready")].reason
      priority: 0
    - name: Decision
      type: string
      jsonPath: .status.lastDecision.reason
      priority: 1
    - name: Changes/day
      type: number
      jsonPath: .status.changes.observedPerDay
      priority: 1
    - name: Shortfall
      type: number
      jsonPath: .status.shortfall.observed
      priority: 1
    - name: Change cost
      type: string
      jsonPath: .status.changes.cost
      priority: 1
    - name: Age
      type: date
      jsonPath: .metadata.creationTimestamp
      priority: 0
    schema:
      openAPIV3Schema:
        description: Scales a workload to cover its demand, at a bounded rate of changes.
        type: object
        required:
        - spec
        properties:
          spec:
            description: Which workload to scale, on what demand, and how often it may change or run short.
            properties:
              targetRef:
                description: The workload to scale, in the policy's namespace.
                properties:
                  apiVersion:
                    default: apps/v1
                    description: The workload's API group and version.
                    maxLength: 317
                    pattern: ^([a-z0-9]([-a-z0-9.]*[a-z0-9])?/)?[a-z0-9]+$
                    type: string
                  kind:
                    description: Deployment, StatefulSet, or a kind with a /scale subresource that the
                      chart allows.
                    maxLength: 63
                    pattern: ^[A-Z][A-Za-z0-9]*$
                    type: string
                  name:
                    description: The workload's name.
                    maxLength: 253
                    pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                    type: string
                required:
                - kind
                - name
                type: object
              replicas:
                description: The bounds on the replica count, and the demand that it must cover.
                properties:
                  min:
                    default: 1
                    description: The fewest replicas.
                    maximum: 10000
                    minimum: 0
                    type: integer
                  max:
                    description: The most replicas, up to 10,000.
                    maximum: 10000
                    minimum: 1
                    type: integer
                  demand:
                    description: Up to 8 measures of demand. The one that needs most replicas counts.
                    items:
                      allOf:
                      - anyOf:
                        - required:
                          - capacityPerReplica
                        - required:
                          - cpu
                      description: 'One measure of demand: a query, or the pods'' CPU.'
                      properties:
                        query:
                          maxLength: 4096
                          minLength: 1
                          type: string
                          description: 'PromQL that returns one number: the total load offered to the
                            workload.'
                        cpu:
                          description: 'Instead of a query: the CPU that the pods use, in cores. `cpu:
                            {}` is the whole pod.'
                          properties:
                            container:
                              maxLength: 63
                              pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                              type: string
                              description: Count only this container. Left out, the whole pod counts,
                                with any injected sidecar.
                          type: object
                        capacityPerReplica:
                          allOf:
                          - minItems: 1
                            minProperties: 1
                          - maxItems: 0
                            maxProperties: 0
                          exclusiveMinimum: true
                          minimum: 0
                          not:
                            enum:
                            - true
                            - false
                          pattern: ^(?P<a_positive_number_like_50_or_500m_or_2Gi>[1-9][0-9]{0,17}(?:\.[0-9]{1,12})?|0?\.0{0,11}[1-9][0-9]{0,11})([numkMGT]|[KMGT]i)?$
                          x-kubernetes-preserve-unknown-fields: true
                          description: 'The most that one replica can serve: 50, 0.5, 500m or 2Gi. Required
                            with `query`, in its unit. With `cpu`, it defaults to the CPU request of the
                            running pods.'
                        onEmpty:
                          default: Hold
                          description: 'What an empty result means. Hold: demand is unknown. Zero: there
                            is no demand.'
                          enum:
                          - Hold
                          - Zero
                          type: string
                        freshness:
                          description: A check for a source that can freeze while the query goes on succeeding.
                          properties:
                            query:
                              description: 'PromQL that returns one number: the age of the data, in seconds.'
                              maxLength: 4096
                              minLength: 1
                              type: string
                            maxAge:
                              description: While the data is older than this, or its age is unknown, demand
                                is unknown.
                              maxLength: 66
                              type: string
                              x-kubernetes-validations:
                              - message: must be whole numbers with units (ms, s, m, h, d, w), such as
                                  90s, 1h30m or 14d
                                rule: self.matches('^([0-9]{1,9}(ms|s|m|h|d|w)){1,6}$')
                              - message: must be longer than 0s
                                rule: self.matches('[1-9]')
                          required:
                          - query
                          - maxAge
                          type: object
                        backlog:
                          description: Work can wait in a queue. `query` is then the rate at which it
                            arrives, per second.
                          properties:
                            query:
                              description: 'PromQL that returns one number: the work that is waiting,
                                such as messages.'
                              maxLength: 4096
                              minLength: 1
                              type: string
                            maxWait:
                              description: How long work may wait. `shortfall` is the share of time with
                                work older than this.
                              maxLength: 66
                              type: string
                              x-kubernetes-validations:
                              - message: must be whole numbers with units (ms, s, m, h, d, w), such as
                                  90s, 1h30m or 14d
                                rule: self.matches('^([0-9]{1,9}(ms|s|m|h|d|w)){1,6}$')
                              - message: must be longer than 0s
                                rule: self.matches('[1-9]')
                          required:
                          - query
                          - maxWait
                          type: object
                      type: object
                      x-kubernetes-validations:
                      - message: 'set either query or cpu, such as cpu: {} for the whole pod'
                        rule: has(self.query) != has(self.cpu)
                    maxItems: 8
                    minItems: 1
                    type: array
                  schedules:
                    items:
                      description: Bounds on the replica count that hold in a window of time.
                      properties:
                        name:
                          description: What `kubectl viru explain` calls it.
                          maxLength: 63
                          pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                          type: string
                        start:
                          maxLength: 100
                          type: string
                          x-kubernetes-validations:
                          - message: 'must be five cron fields: minute 0-59, hour 0-23, day 1-31, month
                              1-12 and weekday 0-7, such as 0 8 * * 1-5'
                            rule: self.matches('(?i)^(([*]|([0-5]?[0-9])(-([0-5]?[0-9]))?)(/[1-9][0-9]?)?)(,(([*]|([0-5]?[0-9])(-([0-5]?[0-9]))?)(/[1-9][0-9]?)?))*
                              +(([*]|([01]?[0-9]|2[0-3])(-([01]?[0-9]|2[0-3]))?)(/[1-9][0-9]?)?)(,(([*]|([01]?[0-9]|2[0-3])(-([01]?[0-9]|2[0-3]))?)(/[1-9][0-9]?)?))*
                              +(([*]|(0?[1-9]|[12][0-9]|3[01])(-(0?[1-9]|[12][0-9]|3[01]))?)(/[1-9][0-9]?)?|l)(,(([*]|(0?[1-9]|[12][0-9]|3[01])(-(0?[1-9]|[12][0-9]|3[01]))?)(/[1-9][0-9]?)?|l))*
                              +(([*]|(0?[1-9]|1[0-2])(-(0?[1-9]|1[0-2]))?|(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)(-(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec))?)(/[1-9][0-9]?)?)(,(([*]|(0?[1-9]|1[0-2])(-(0?[1-9]|1[0-2]))?|(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)(-(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec))?)(/[1-9][0-9]?)?))*
                              +(([*]|([0-7])(-([0-7]))?|(sun|mon|tue|wed|thu|fri|sat)(-(sun|mon|tue|wed|thu|fri|sat))?)(/[1-9][0-9]?)?)(,(([*]|([0-7])(-([0-7]))?|(sun|mon|tue|wed|thu|fri|sat)(-(sun|mon|tue|wed|thu|fri|sat))?)(/[1-9][0-9]?)?))*$')
                          - message: a range must run upward; write 22-2 as 22-23,0-2 and SAT-SUN as SAT,SUN
                            rule: self.findAll('[0-9]{1,2}-[0-9]{1,2}').all(r, int(r.split('-')[0]) <=
                              int(r.split('-')[1]))
                          - message: a range must run upward; write 22-2 as 22-23,0-2 and SAT-SUN as SAT,SUN
                            rule: self.lowerAscii().findAll('[a-z]{3}-[a-z]{3}').all(r, 'jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec|sun|mon|tue|wed|thu|fri|sat'.indexOf(r.substring(0,
                              3)) <= 'jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec|sun|mon|tue|wed|thu|fri|sat'.indexOf(r.substring(4)))
                          - message: that month has no such day; L is the last day of any month
                            rule: '!self.matches(''(?i)^[^ ]+ +[^ ]+ +(3[01] +(0?2|feb)|31 +(0?[469]|11|apr|jun|sep|nov))
                              +[*]'')'
                          description: When a window that recurs opens, as five cron fields.
                        end:
                          maxLength: 100
                          type: string
                          x-kubernetes-validations:
                          - message: 'must be five cron fields: minute 0-59, hour 0-23, day 1-31, month
                              1-12 and weekday 0-7, such as 0 8 * * 1-5'
                            rule: self.matches('(?i)^(([*]|([0-5]?[0-9])(-([0-5]?[0-9]))?)(/[1-9][0-9]?)?)(,(([*]|([0-5]?[0-9])(-([0-5]?[0-9]))?)(/[1-9][0-9]?)?))*
                              +(([*]|([01]?[0-9]|2[0-3])(-([01]?[0-9]|2[0-3]))?)(/[1-9][0-9]?)?)(,(([*]|([01]?[0-9]|2[0-3])(-([01]?[0-9]|2[0-3]))?)(/[1-9][0-9]?)?))*
                              +(([*]|(0?[1-9]|[12][0-9]|3[01])(-(0?[1-9]|[12][0-9]|3[01]))?)(/[1-9][0-9]?)?|l)(,(([*]|(0?[1-9]|[12][0-9]|3[01])(-(0?[1-9]|[12][0-9]|3[01]))?)(/[1-9][0-9]?)?|l))*
                              +(([*]|(0?[1-9]|1[0-2])(-(0?[1-9]|1[0-2]))?|(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)(-(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec))?)(/[1-9][0-9]?)?)(,(([*]|(0?[1-9]|1[0-2])(-(0?[1-9]|1[0-2]))?|(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)(-(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec))?)(/[1-9][0-9]?)?))*
                              +(([*]|([0-7])(-([0-7]))?|(sun|mon|tue|wed|thu|fri|sat)(-(sun|mon|tue|wed|thu|fri|sat))?)(/[1-9][0-9]?)?)(,(([*]|([0-7])(-([0-7]))?|(sun|mon|tue|wed|thu|fri|sat)(-(sun|mon|tue|wed|thu|fri|sat))?)(/[1-9][0-9]?)?))*$')
                          - message: a range must run upward; write 22-2 as 22-23,0-2 and SAT-SUN as SAT,SUN
                            rule: self.findAll('[0-9]{1,2}-[0-9]{1,2}').all(r, int(r.split('-')[0]) <=
                              int(r.split('-')[1]))
                          - message: a range must run upward; write 22-2 as 22-23,0-2 and SAT-SUN as SAT,SUN
                            rule: self.lowerAscii().findAll('[a-z]{3}-[a-z]{3}').all(r, 'jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec|sun|mon|tue|wed|thu|fri|sat'.indexOf(r.substring(0,
                              3)) <= 'jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec|sun|mon|tue|wed|thu|fri|sat'.indexOf(r.substring(4)))
                          - message: that month has no such day; L is the last day of any month
                            rule: '!self.matches(''(?i)^[^ ]+ +[^ ]+ +(3[01] +(0?2|feb)|31 +(0?[469]|11|apr|jun|sep|nov))
                              +[*]'')'
                          description: When it closes.
                        timeZone:
                          maxLength: 64
                          type: string
                          x-kubernetes-validations:
                          - message: must be a name from the tz database, such as Europe/Berlin or UTC
                            rule: self.matches('^[A-Z][A-Za-z0-9_+/-]*$') && self != 'Local' && timestamp('2000-01-01T00:00:00Z').getHours(self)
                              >= 0
                          description: That of `start` and `end`, such as Europe/Berlin. UTC when absent.
                        from:
                          maxLength: 25
                          type: string
                          x-kubernetes-validations:
                          - message: must be a date and time with its offset, such as 2027-11-26T05:00:00Z
                            rule: self.matches('^2[0-9]{3}-[0-9]{2}-[0-9]{2}T[0-9]{2}:[0-9]{2}:[0-9]{2}(Z|[+-][01][0-9]:[0-5][0-9])$')
                              && int(timestamp(self)) > 0
                          description: 'Instead of `start`: when a single window opens, such as 2027-11-26T05:00:00Z.'
                        until:
                          maxLength: 25
                          type: string
                          x-kubernetes-validations:
                          - message: must be a date and time with its offset, such as 2027-11-26T05:00:00Z
                            rule: self.matches('^2[0-9]{3}-[0-9]{2}-[0-9]{2}T[0-9]{2}:[0-9]{2}:[0-9]{2}(Z|[+-][01][0-9]:[0-5][0-9])$')
                              && int(timestamp(self)) > 0
                          description: When it closes.
                        min:
                          maximum: 10000
                          minimum: 0
                          type: integer
                          description: The fewest replicas in the window. They are requested one start-up
                            before it opens.
                        max:
                          maximum: 10000
                          minimum: 0
                          type: integer
                          description: The most replicas in the window. 0 stops the workload.
                      required:
                      - name
                      type: object
                      x-kubernetes-validations:
                      - message: set start and end for a window that recurs, or from and until for a single
                          one
                        rule: has(self.start) == has(self.end) && has(self.from) == has(self.until) &&
                          has(self.start) != has(self.from)
                      - message: timeZone is for start and end; give from and until an offset, such as
                          +01:00
                        rule: '!has(self.timeZone) || !has(self.from)'
                      - message: set min, max or both
                        rule: has(self.min) || has(self.max)
                      - message: min must not be above max
                        rule: '!has(self.min) || !has(self.max) || self.min <= self.max'
                      - message: until must be later than from
                        rule: '!has(self.from) || !has(self.until) || timestamp(self.from) < timestamp(self.until)'
                      - message: end must differ from start; for bounds that always hold, use replicas.min
                          and max
                        rule: '!has(self.start) || !has(self.end) || self.start != self.end'
                    maxItems: 16
                    type: array
                    description: Up to 16 windows with other bounds, within `max`. The highest min wins,
                      then the lowest max.
                  allowed:
                    items:
                      maximum: 10000
                      minimum: 0
                      type: integer
                    maxItems: 128
                    type: array
                    description: The only sizes to use, up to 128. To scale to zero, list 0 too. Any size
                      when absent.
                  startup:
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: must be whole numbers with units (ms, s, m, h, d, w), such as 90s, 1h30m
                        or 14d
                      rule: type(self) == string && self.matches('^([0-9]{1,9}(ms|s|m|h|d|w)){1,6}$')
                    description: How long a new replica takes to serve. Measured from the pods when absent.
                  fallback:
                    maximum: 10000
                    minimum: 1
                    type: integer
                    description: The fewest replicas while demand is missing or incomplete. It never lowers
                      the size.
                  headroom:
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: must be a percentage above 0 and below 100, such as 1% or 0.1%
                      rule: type(self) == string && self.matches('^([1-9][0-9]?([.][0-9]{1,4})?|0?[.]0{0,3}[1-9][0-9]{0,3})%$')
                    description: Spare capacity for what no forecast can see, as a share of demand. None
                      when absent.
                  surgeChecks:
                    type: boolean
                    description: In Enforce mode, also query demand up to 3 times between passes. On when
                      absent.
                required:
                - max
                - demand
                type: object
                x-kubernetes-validations:
                - message: min must not be above max
                  rule: self.min <= self.max
                - message: fallback must not be above max
                  rule: '!has(self.fallback) || self.fallback <= self.max'
                - message: allowed has no size above 0 from min to max; add one, or widen the bounds
                  rule: '!has(self.allowed) || self.allowed.exists(n, n > 0 && n >= self.min && n <= self.max)'
                - message: a schedule's min and max must not be above replicas.max; raise that
                  rule: '!has(self.schedules) || self.schedules.all(s, (!has(s.min) || s.min <= self.max)
                    && (!has(s.max) || s.max <= self.max))'
                - message: 'allowed has no size within a schedule''s bounds; add one, such as 0 for max:
                    0, or widen them'
                  rule: '!has(self.allowed) || !has(self.schedules) || self.schedules.all(s, self.allowed.exists(n,
                    (!has(s.min) || n >= s.min) && n <= (has(s.max) ? s.max : self.max)))'
                - message: each schedule needs a name of its own
                  rule: '!has(self.schedules) || self.schedules.all(s, self.schedules.exists_one(t, t.name
                    == s.name))'
              resources:
                description: Size each pod's CPU and memory, instead of `replicas` or beside them.
                properties:
                  method:
                    default: InPlace
                    description: InPlace resizes running pods. Rollout patches the pod template, which
                      replaces them.
                    enum:
                    - InPlace
                    - Rollout
                    type: string
                  memoryPerCore:
                    allOf:
                    - minItems: 1
                      minProperties: 1
                    - maxItems: 0
                      maxProperties: 0
                    default: 8Gi
                    description: How much memory costs the same as one core.
                    exclusiveMinimum: true
                    minimum: 0
                    not:
                      enum:
                      - true
                      - false
                    pattern: ^(?P<a_positive_number_like_50_or_500m_or_2Gi>[1-9][0-9]{0,17}(?:\.[0-9]{1,12})?|0?\.0{0,11}[1-9][0-9]{0,11})([numkMGT]|[KMGT]i)?$
                    x-kubernetes-preserve-unknown-fields: true
                  containers:
                    description: Up to 8 containers to size. One resize may change them all, and counts
                      as one change.
                    items:
                      description: One container, and which of its requests to size.
                      properties:
                        name:
                          description: A container of the workload's pods.
                          maxLength: 63
                          pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                          type: string
                        cpu:
                          description: The CPU requests to choose from. Left out, the request is not touched.
                          oneOf:
                          - not:
                              required:
                              - levels
                            required:
                            - min
                            - max
                          - not:
                              anyOf:
                              - required:
                                - min
                              - required:
                                - max
                            required:
                            - levels
                          properties:
                            min:
                              allOf:
                              - minItems: 1
                                minProperties: 1
                              - maxItems: 0
                                maxProperties: 0
                              exclusiveMinimum: true
                              minimum: 0
                              not:
                                enum:
                                - true
                                - false
                              pattern: ^(?P<a_positive_number_like_50_or_500m_or_2Gi>[1-9][0-9]{0,17}(?:\.[0-9]{1,12})?|0?\.0{0,11}[1-9][0-9]{0,11})([numkMGT]|[KMGT]i)?$
                              x-kubernetes-preserve-unknown-fields: true
                              description: The smallest request, such as 100m or 128Mi.
                            max:
                              allOf:
                              - minItems: 1
                                minProperties: 1
                              - maxItems: 0
                                maxProperties: 0
                              exclusiveMinimum: true
                              minimum: 0
                              not:
                                enum:
                                - true
                                - false
                              pattern: ^(?P<a_positive_number_like_50_or_500m_or_2Gi>[1-9][0-9]{0,17}(?:\.[0-9]{1,12})?|0?\.0{0,11}[1-9][0-9]{0,11})([numkMGT]|[KMGT]i)?$
                              x-kubernetes-preserve-unknown-fields: true
                              description: The largest request.
                            levels:
                              items:
                                allOf:
                                - minItems: 1
                                  minProperties: 1
                                - maxItems: 0
                                  maxProperties: 0
                                exclusiveMinimum: true
                                minimum: 0
                                not:
                                  enum:
                                  - true
                                  - false
                                pattern: ^(?P<a_positive_number_like_50_or_500m_or_2Gi>[1-9][0-9]{0,17}(?:\.[0-9]{1,12})?|0?\.0{0,11}[1-9][0-9]{0,11})([numkMGT]|[KMGT]i)?$
                                x-kubernetes-preserve-unknown-fields: true
                              maxItems: 24
                              minItems: 1
                              type: array
                              description: 'Instead of min and max: the only requests to choose from,
                                up to 24.'
                            query:
                              maxLength: 4096
                              minLength: 1
                              type: string
                              description: PromQL for what the busiest pod uses, in cores or bytes. By
                                default, from cAdvisor.
                          type: object
                        memory:
                          description: The memory requests to choose from. Left out, the request is not
                            touched.
                          oneOf:
                          - not:
                              required:
                              - levels
                            required:
                            - min
                            - max
                          - not:
                              anyOf:
                              - required:
                                - min
                              - required:
                                - max
                            required:
                            - levels
                          properties:
                            min:
                              allOf:
                              - minItems: 1
                                minProperties: 1
                              - maxItems: 0
                                maxProperties: 0
                              exclusiveMinimum: true
                              minimum: 0
                              not:
                                enum:
                                - true
                                - false
                              pattern: ^(?P<a_positive_number_like_50_or_500m_or_2Gi>[1-9][0-9]{0,17}(?:\.[0-9]{1,12})?|0?\.0{0,11}[1-9][0-9]{0,11})([numkMGT]|[KMGT]i)?$
                              x-kubernetes-preserve-unknown-fields: true
                              description: The smallest request, such as 100m or 128Mi.
                            max:
                              allOf:
                              - minItems: 1
                                minProperties: 1
                              - maxItems: 0
                                maxProperties: 0
                              exclusiveMinimum: true
                              minimum: 0
                              not:
                                enum:
                                - true
                                - false
                              pattern: ^(?P<a_positive_number_like_50_or_500m_or_2Gi>[1-9][0-9]{0,17}(?:\.[0-9]{1,12})?|0?\.0{0,11}[1-9][0-9]{0,11})([numkMGT]|[KMGT]i)?$
                              x-kubernetes-preserve-unknown-fields: true
                              description: The largest request.
                            levels:
                              items:
                                allOf:
                                - minItems: 1
                                  minProperties: 1
                                - maxItems: 0
                                  maxProperties: 0
                                exclusiveMinimum: true
                                minimum: 0
                                not:
                                  enum:
                                  - true
                                  - false
                                pattern: ^(?P<a_positive_number_like_50_or_500m_or_2Gi>[1-9][0-9]{0,17}(?:\.[0-9]{1,12})?|0?\.0{0,11}[1-9][0-9]{0,11})([numkMGT]|[KMGT]i)?$
                                x-kubernetes-preserve-unknown-fields: true
                              maxItems: 24
                              minItems: 1
                              type: array
                              description: 'Instead of min and max: the only requests to choose from,
                                up to 24.'
                            query:
                              maxLength: 4096
                              minLength: 1
                              type: string
                              description: PromQL for what the busiest pod uses, in cores or bytes. By
                                default, from cAdvisor.
                          type: object
                      required:
                      - name
                      type: object
                      x-kubernetes-validations:
                      - message: set cpu, memory or both
                        rule: has(self.cpu) || has(self.memory)
                    maxItems: 8
                    minItems: 1
                    type: array
                    x-kubernetes-list-map-keys:
                    - name
                    x-kubernetes-list-type: map
                required:
                - containers
                type: object
              changes:
                description: How often the size may change. A scale-up that demand needs is never delayed.
                properties:
                  target:
                    description: The long-run rate of changes to stay within. 24 per 24h, unless cost
                      is set.
                    properties:
                      count:
                        description: How many changes.
                        maximum: 1000000
                        minimum: 1
                        type: integer
                      per:
                        description: In how long.
                        x-kubernetes-int-or-string: true
                        x-kubernetes-validations:
                        - message: must be whole numbers with units (ms, s, m, h, d, w), such as 90s,
                            1h30m or 14d
                          rule: type(self) == string && self.matches('^([0-9]{1,9}(ms|s|m|h|d|w)){1,6}$')
                        - message: must be longer than 0s
                          rule: type(self) != string || self.matches('[1-9]')
                    required:
                    - count
                    - per
                    type: object
                  cost:
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: must be whole numbers with units (ms, s, m, h, d, w), such as 90s, 1h30m
                        or 14d
                      rule: type(self) == string && self.matches('^([0-9]{1,9}(ms|s|m|h|d|w)){1,6}$')
                    description: 'A fixed price instead of a target: a change costs as much as one replica
                      idle this long.'
                  limit:
                    description: 'A hard cap: a change that could wait is not made while any such window
                      is full.'
                    properties:
                      count:
                        description: How many changes.
                        maximum: 1000000
                        minimum: 1
                        type: integer
                      per:
                        description: In how long.
                        x-kubernetes-int-or-string: true
                        x-kubernetes-validations:
                        - message: must be whole numbers with units (ms, s, m, h, d, w), such as 90s,
                            1h30m or 14d
                          rule: type(self) == string && self.matches('^([0-9]{1,9}(ms|s|m|h|d|w)){1,6}$')
                        - message: must be longer than 0s
                          rule: type(self) != string || self.matches('[1-9]')
                    required:
                    - count
                    - per
                    type: object
                type: object
                x-kubernetes-validations:
                - message: set target or cost, not both
                  rule: '!(has(self.target) && has(self.cost))'
              shortfall:
                default: 0.1%
                description: The share of time in which demand may exceed what the ready replicas can
                  serve.
                x-kubernetes-int-or-string: true
                x-kubernetes-validations:
                - message: must be a percentage above 0 and below 100, such as 1% or 0.1%
                  rule: type(self) == string && self.matches('^([1-9][0-9]?([.][0-9]{1,4})?|0?[.]0{0,3}[1-9][0-9]{0,3})%$')
              mode:
                default: Enforce
                description: Enforce scales the workload. Recommend decides and reports, but writes no
                  workload.
                enum:
                - Enforce
                - Recommend
                type: string
              suspend:
                default: false
                description: Stop querying, deciding and scaling. The workload keeps its size.
                type: boolean
              interval:
                default: 60s
                description: The time between decisions, at least 1s.
                x-kubernetes-int-or-string: true
                x-kubernetes-validations:
                - message: must be whole numbers with units (ms, s, m, h, d, w), such as 90s, 1h30m or
                    14d
                  rule: type(self) == string && self.matches('^([0-9]{1,9}(ms|s|m|h|d|w)){1,6}$')
                - message: must be at least 1s, in whole seconds
                  rule: type(self) != string || self.matches('[1-9]') && !self.contains('ms')
              history:
                default: 14d
                description: How much past demand to read from Prometheus before the first decision. 0s
                  reads none.
                x-kubernetes-int-or-string: true
                x-kubernetes-validations:
                - message: must be whole numbers with units (ms, s, m, h, d, w), such as 90s, 1h30m or
                    14d
                  rule: type(self) == string && self.matches('^([0-9]{1,9}(ms|s|m|h|d|w)){1,6}$')
              prometheus:
                description: Where the queries go, instead of to the operator's Prometheus with its credentials.
                properties:
                  address:
                    description: A URL, with no credentials in it, from the chart's `prometheus.allowedAddresses`.
                    maxLength: 2048
                    pattern: ^https?://[^@?# ]+$
                    type: string
                  secretRef:
                    description: 'Keys: `token`, or `username` and `password`; `ca.crt`, `tls.crt`, `tls.key`;
                      `tenant`.'
                    properties:
                      name:
                        description: 'A Secret in the policy''s namespace, labelled `viru.dev/prometheus:
                          "true"`.'
                        maxLength: 253
                        pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                        type: string
                    required:
                    - name
                    type: object
                required:
                - address
                type: object
              algorithm:
                default: VIRU
                description: How the replica count is chosen. H2Q is federated double Q-learning, and
                  wastes more.
                enum:
                - VIRU
                - H2Q
                type: string
              federation:
                maxLength: 63
                pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                type: string
                description: Policies in this namespace and shard with the same name here learn from each
                  other.
            required:
            - targetRef
            type: object
            x-kubernetes-validations:
            - message: set replicas, resources or both
              rule: has(self.replicas) || has(self.resources)
            - message: 'algorithm: H2Q and federation apply to replicas, and this policy has none'
              rule: has(self.replicas) || self.algorithm == 'VIRU' && !has(self.federation)
            - message: 'with a query, replicas and resources.cpu feed back on each other: nothing says
                what a pod of another size serves; make cpu the only demand entry, or size only memory'
              rule: '!has(self.replicas) || !has(self.resources) || !self.resources.containers.exists(one,
                has(one.cpu)) || size(self.replicas.demand) == 1 && has(self.replicas.demand[0].cpu)'
            - message: beside replicas, only one container's cpu is sized; keep it for the one that serves
              rule: '!has(self.replicas) || !has(self.resources) || !self.resources.containers.exists(one,
                has(one.cpu)) || self.resources.containers.exists_one(one, has(one.cpu))'
            - message: demand is another container's cpu than the one that is sized; name the same in
                both
              rule: '!has(self.replicas) || !has(self.resources) || !self.resources.containers.exists(one,
                has(one.cpu)) || !has(self.replicas.demand[0].cpu) || !has(self.replicas.demand[0].cpu.container)
                || self.resources.containers.exists(one, has(one.cpu) && one.name == self.replicas.demand[0].cpu.container)'
            - message: beside replicas, cpu is sized from replicas.demand; remove the query under resources
              rule: '!has(self.replicas) || !has(self.resources) || !self.resources.containers.exists(one,
                has(one.cpu)) || self.resources.containers.all(one, !has(one.cpu) || !has(one.cpu.query))'
            - message: 'cpu beside replicas would replace every pod at most changes; use method: InPlace'
              rule: '!has(self.replicas) || !has(self.resources) || !self.resources.containers.exists(one,
                has(one.cpu)) || self.resources.method == ''InPlace'''
            - message: with no pod there is no cpu to go by; for cpu beside replicas, set min to 1 or
                more
              rule: '!has(self.replicas) || !has(self.resources) || !self.resources.containers.exists(one,
                has(one.cpu)) || self.replicas.min > 0'
            - message: schedules count pods of one size; remove them, or size only memory beside replicas
              rule: '!has(self.replicas) || !has(self.resources) || !self.resources.containers.exists(one,
                has(one.cpu)) || !has(self.replicas.schedules)'
            - message: 'algorithm: H2Q and federation do not size cpu beside replicas; remove them'
              rule: '!has(self.replicas) || !has(self.resources) || !self.resources.containers.exists(one,
                has(one.cpu)) || self.algorithm == ''VIRU'' && !has(self.federation)'
            - message: an entry with a backlog must be the only one, and have a query for the arrivals;
                add several queues up in PromQL
              rule: '!has(self.replicas) || !self.replicas.demand.exists(one, has(one.backlog)) || size(self.replicas.demand)
                == 1 && has(self.replicas.demand[0].query)'
            - message: a queue is its own headroom; remove headroom, and shorten maxWait for more margin
              rule: '!has(self.replicas) || !self.replicas.demand.exists(one, has(one.backlog)) || !has(self.replicas.headroom)'
            - message: 'algorithm: H2Q and federation do not plan for a backlog; remove them'
              rule: '!has(self.replicas) || !self.replicas.demand.exists(one, has(one.backlog)) || self.algorithm
                == ''VIRU'' && !has(self.federation)'
            - message: maxWait must be at least one interval; shorten the interval
              rule: '!has(self.replicas) || !self.replicas.demand.exists(one, has(one.backlog)) || type(self.interval)
                != string || !self.interval.matches(''^([0-9]{1,5}[smh])+$'') || self.replicas.demand.all(one,
                !has(one.backlog) || !one.backlog.maxWait.matches(''^([0-9]{1,5}(ms|s|m|h))+$'') || duration(one.backlog.maxWait)
                >= duration(self.interval))'
            - message: resources needs a targetRef of kind Deployment or StatefulSet, in apps/v1
              rule: '!has(self.resources) || self.targetRef.apiVersion == ''apps/v1'' && self.targetRef.kind
                in [''Deployment'', ''StatefulSet'']'
            - message: cpu needs a targetRef of kind Deployment or StatefulSet, in apps/v1; for another,
                use a query
              rule: '!has(self.replicas) || !self.replicas.demand.exists(one, has(one.cpu)) || self.targetRef.apiVersion
                == ''apps/v1'' && self.targetRef.kind in [''Deployment'', ''StatefulSet'']'
          status:
            description: What the operator last saw and decided.
            properties:
              observedGeneration:
                type: integer
                description: The generation of the spec that this status is about.
              demand:
                type: number
                description: Demand, in replicas, when the status was written. Absent while unknown.
              currentReplicas:
                type: integer
                description: The replica count in the workload's spec.
              recommendedReplicas:
                type: integer
                description: The replica count that viru chose.
              lastDecision:
                description: The latest decision.
                properties:
                  time:
                    description: When the demand behind the decision was sampled.
                    format: date-time
                    type: string
                  replicas:
                    description: The size chosen.
                    type: integer
                  reason:
                    description: Why this size, as one CamelCase word.
                    type: string
                  message:
                    description: Why this size, for people.
                    type: string
                required:
                - time
                - replicas
                - reason
                - message
                type: object
              changes:
                description: The price and the rate of changes.
                properties:
                  cost:
                    description: "The price of a change (\u03BB), as the time for which one replica would\
                      \ idle."
                    type: string
                  targetPerDay:
                    type: number
                    description: The target, as changes a day. Absent with a fixed cost.
                  observedPerDay:
                    description: Changes a day, over up to 7 days. During the first day, the count so
                      far.
                    type: number
                  observedFor:
                    type: string
                    description: The time that this and the observed shortfall cover.
                required:
                - cost
                - observedPerDay
                type: object
              shortfall:
                description: The price and the share of intervals with demand above the ready replicas.
                properties:
                  cost:
                    description: "The price of an interval short (\u03BC), as the time for which one replica\
                      \ would idle."
                    type: string
                  target:
                    description: The target, from 0 to 1.
                    type: number
                  observed:
                    type: number
                    description: From 0 to 1, over up to 7 days. Absent if readiness is unknown.
                required:
                - cost
                - target
                type: object
              startup:
                type: string
                description: The start-up delay that is planned for, in whole intervals.
              recentChanges:
                items:
                  description: One change of the replica count that viru made.
                  properties:
                    number:
                      description: It counts up from 1.
                      type: integer
                    time:
                      description: When the demand behind the change was sampled.
                      format: date-time
                      type: string
                    previous:
                      description: The size before.
                      type: integer
                    replicas:
                      description: The size after.
                      type: integer
                    cpu:
                      type: string
                      description: Each pod's CPU request after it, with CPU beside replicas.
                  required:
                  - number
                  - time
                  - previous
                  - replicas
                  type: object
                type: array
                description: The latest changes. Each is recorded here before it is made, so that no crash
                  loses one.
              overrides:
                description: Changes of size that viru did not make.
                properties:
                  count:
                    description: How often. Restoring the size does not count against the target or the
                      limit.
                    type: integer
                  time:
                    description: When it was last noticed.
                    format: date-time
                    type: string
                  writer:
                    description: The field manager that did it last.
                    type: string
                required:
                - count
                - time
                - writer
                type: object
              federation:
                description: Its standing in `spec.federation`.
                properties:
                  teachers:
                    description: How many other members it last learned from. Those with unlike settings
                      are left out.
                    type: integer
                  onOtherShards:
                    description: How many members it cannot hear, since a federation lives on one shard.
                    type: integer
                required:
                - teachers
                - onOtherShards
                type: object
              queue:
                description: The queue, for a policy with a `backlog`.
                properties:
                  waiting:
                    description: In the unit of `backlog.query`.
                    type: number
                  isMeasured:
                    description: 'False in Recommend mode, or while that query fails: it is worked out
                      for viru''s sizes.'
                    type: boolean
                  oldestWait:
                    description: How long the oldest work has waited, if work is served in order of arrival.
                    type: string
                  plannedWait:
                    description: The wait that viru plans for. It is less than `maxWait`, and falls when
                      work is late.
                    type: string
                  speed:
                    description: The share of `capacityPerReplica` that a replica is counted on for, from
                      0.5 to 1.
                    type: number
                required:
                - waiting
                - isMeasured
                - oldestWait
                - plannedWait
                - speed
                type: object
              podSize:
                description: The pods' CPU, for a policy that sizes it beside `replicas`.
                properties:
                  container:
                    description: The container that is sized.
                    type: string
                  template:
                    description: Its request in the pod template. Demand and prices are in replicas of
                      this size.
                    type: string
                  current:
                    type: string
                    description: The smallest request that a Ready pod really has.
                  recommended:
                    description: The request that viru chose.
                    type: string
                required:
                - container
                - template
                - recommended
                type: object
              resources:
                description: The sizes of the pods, for a policy with `resources`.
                properties:
                  containers:
                    description: Each container that is sized.
                    items:
                      description: The use and the requests of one container.
                      properties:
                        name:
                          description: The container.
                          type: string
                        cpu:
                          description: Its CPU.
                          properties:
                            used:
                              type: string
                              description: By the busiest pod, when the status was written. Absent while
                                unknown.
                            current:
                              type: string
                              description: The smallest request that a running pod really has.
                            recommended:
                              description: The request that viru chose.
                              type: string
                          required:
                          - recommended
                          type: object
                        memory:
                          description: Its memory.
                          properties:
                            used:
                              type: string
                              description: By the busiest pod, when the status was written. Absent while
                                unknown.
                            current:
                              type: string
                              description: The smallest request that a running pod really has.
                            recommended:
                              description: The request that viru chose.
                              type: string
                          required:
                          - recommended
                          type: object
                      required:
                      - name
                      type: object
                    type: array
                  reason:
                    description: Why these requests, as one CamelCase word.
                    type: string
                  message:
                    description: Why these requests, for people.
                    type: string
                  changes:
                    description: The price, in idle core-time, and the rate of resizes.
                    properties:
                      cost:
                        description: "The price of a change (\u03BB), as the time for which one replica\
                          \ would idle."
                        type: string
                      targetPerDay:
                        type: number
                        description: The target, as changes a day. Absent with a fixed cost.
                      observedPerDay:
                        description: Changes a day, over up to 7 days. During the first day, the count
                          so far.
                        type: number
                      observedFor:
                        type: string
                        description: The time that this and the observed shortfall cover.
                    required:
                    - cost
                    - observedPerDay
                    type: object
                  shortfall:
                    description: The price and the share of intervals with CPU use above the request.
                    properties:
                      cost:
                        description: "The price of an interval short (\u03BC), as the time for which one\
                          \ replica would idle."
                        type: string
                      target:
                        description: The target, from 0 to 1.
                        type: number
                      observed:
                        type: number
                        description: From 0 to 1, over up to 7 days. Absent if readiness is unknown.
                    required:
                    - cost
                    - target
                    type: object
                required:
                - containers
                - reason
                - message
                - changes
                - shortfall
                type: object
              conditions:
                description: Whether the policy works, and if not, why.
                items:
                  description: One aspect of whether the policy works.
                  properties:
                    type:
                      description: Ready, DemandAvailable, ScalingLimited, TargetsMet, Learning or Saturated.
                      type: string
                    status:
                      description: Whether the condition holds.
                      enum:
                      - 'True'
                      - 'False'
                      - Unknown
                      type: string
                    reason:
                      description: The cause, as one CamelCase word.
                      type: string
                    message:
                      description: The cause, for people.
                      type: string
                    lastTransitionTime:
                      description: When the status last changed.
                      format: date-time
                      type: string
                    observedGeneration:
                      description: The generation of the spec that the condition is about.
                      type: integer
                  required:
                  - type
                  - status
                  - reason
                  - message
                  - lastTransitionTime
                  - observedGeneration
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
            type: object
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: allocationcheckpoints.viru.dev
  annotations:
    helm.sh/resource-policy: keep
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
spec:
  group: viru.dev
  scope: Namespaced
  names:
    kind: AllocationCheckpoint
    plural: allocationcheckpoints
    singular: allocationcheckpoint
  versions:
  - name: v1alpha1
    served: true
    storage: true
    additionalPrinterColumns:
    - name: Format
      type: integer
      jsonPath: .spec.format
    - name: Saved
      type: date
      jsonPath: .spec.time
    schema:
      openAPIV3Schema:
        description: What the AllocationPolicy of the same name has learned.
        type: object
        required:
        - spec
        properties:
          spec:
            description: Written by the operator alone. Deleting it makes the policy relearn at the next
              restart.
            properties:
              format:
                description: The version of the layout of `data`.
                type: integer
              time:
                description: When it was saved.
                format: date-time
                type: string
              data:
                description: The model, the prices and the ledger, compressed and in base64.
                type: string
            required:
            - format
            - time
            - data
            type: object
