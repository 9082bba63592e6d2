"""Everything that talks to Kubernetes. Only the two commands are public, not these modules."""
