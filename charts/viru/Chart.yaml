apiVersion: v2
name: viru
description: A Kubernetes autoscaler that holds change and shortfall targets with the least waste
type: application
version: 0.2.0
appVersion: 0.2.0
kubeVersion: ">=1.30.0-0"
keywords: [autoscaling, prometheus]
