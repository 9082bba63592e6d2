"""Throwaway clusters with viru and Prometheus installed, for the demo and the tests."""

from pathlib import Path

REPOSITORY = Path(__file__).parents[2]


class Unavailable(Exception):
    """This machine cannot run the back end. The message says what to do instead."""
