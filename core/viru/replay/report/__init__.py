"""One HTML page that needs no network: verdict, scores, charts and the policy to apply."""

from viru.replay.report.page import render, render_resizing

__all__ = ["render", "render_resizing"]
