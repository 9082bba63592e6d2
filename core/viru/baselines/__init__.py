"""Rival autoscalers. Like the core in a replay, each turns demand and settings into replicas."""
