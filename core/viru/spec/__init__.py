"""The AllocationPolicy API: the one source of the CRD schema and the field reference."""
