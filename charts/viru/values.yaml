# Each value is described in values.schema.json.
prometheus:
  url: ""

image:
  repository: viru
  tag: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []

crds:
  install: true

rbac:
  extraTargets: []

logLevel: info

resources:
  requests: {cpu: 100m, memory: 384Mi}
  limits: {memory: 1Gi}

podAnnotations: {}
nodeSelector: {}
tolerations: []
affinity: {}
priorityClassName: ""
