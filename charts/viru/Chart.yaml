apiVersion: v2
name: viru
description: A Kubernetes autoscaler that holds a change rate with the least idle capacity
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.30.0-0"
keywords: [autoscaling, prometheus]
