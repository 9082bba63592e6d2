"""Bring running pods to a size through `pods/resize`. No pod is ever evicted."""

from viru_operator.kube import KubeError
from viru_operator.resizing import pods
from viru_operator.resizing.goal import LIMITED, Goal
from viru_operator.resizing.site import Scene, Site


async def resize_in_place(site: Site, scene: Scene, goal: Goal) -> tuple[str, str] | None:
    """Bring every pod to the goal, and return what hindered that, if anything did."""
    hindrance = None
    for pod in scene.pods:
        name = pod["metadata"]["name"]
        # A pod may need more to start than to run.
        is_ready = pods.condition_of(pod, "Ready") is not None
        patch, is_limited = goal.patch_for(pod["spec"], may_lower=is_ready)
        if is_limited:
            hindrance = LIMITED
        if patch:
            try:
                await site.resize(pod, patch)
            except KubeError as error:
                if error.status not in (400, 403, 422):
                    raise
                hindrance = "ResizeRefused", f"pod {name}: {error}"
        elif pending := pods.condition_of(pod, "PodResizePending"):
            cause = pending.get("message", "its node has no room")
            hindrance = f"Resize{pending.get('reason', 'Pending')}", f"pod {name}: {cause}"
    return hindrance
