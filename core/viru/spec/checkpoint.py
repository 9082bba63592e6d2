"""The object in which the operator keeps what a policy has learned."""

from pydantic import Field

from viru.spec.base import ApiModel

CHECKPOINT_KIND, CHECKPOINT_PLURAL = "AllocationCheckpoint", "allocationcheckpoints"


class CheckpointSpec(ApiModel):
    """Written by the operator alone. Deleting it makes the policy relearn at the next restart."""

    format: int
    """The version of the layout of `data`."""
    time: str = Field(json_schema_extra={"format": "date-time"})
    """When it was saved."""
    data: str
    """The model, the prices and the ledger, compressed and in base64."""
