"""Learners that pool what they know: the second paper's H2Q, and federations of workloads."""
