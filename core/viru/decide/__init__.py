"""The decision core, shared by the operator and the replay. It has no clock, I/O or logging."""
