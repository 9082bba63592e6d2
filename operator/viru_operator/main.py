"""`viru-operator`: kopf watches the policies, and the scheduler does the rest."""

import argparse
import ipaddress
import logging
from collections.abc import Sequence
from typing import Any, cast

import kopf
from kubernetes.client.configuration import Configuration
from kubernetes.config import load_incluster_config, load_kube_config
from kubernetes.config.config_exception import ConfigException

from viru.cli.access import access_from, add_access_flags, address
from viru.cli.command import dispatch, new_parser
from viru.decide.controller import Controller
from viru.decide.settings import Settings
from viru.demand.prometheus import Prometheus
from viru.errors import InputError
from viru.spec.policy import API_VERSION, GROUP, PLURAL, VERSION
from viru_operator.kube import Kube, KubeError
from viru_operator.learner import HistoryReader
from viru_operator.policy import Policy
from viru_operator.reconciler import Reconciler
from viru_operator.scheduler import THREADS, Scheduler

logger = logging.getLogger(__name__)


def main(argv: Sequence[str] | None = None) -> int:
    parser = new_parser(
        "viru-operator",
        "Scale workloads as their AllocationPolicy resources ask. "
        "It uses the pod's service account, or else KUBECONFIG.",
    )
    parser.set_defaults(run=run)
    parser.add_argument(
        "--prometheus-url", required=True, type=address, metavar="URL",
        help="where the demand queries go",
    )  # fmt: skip
    parser.add_argument(
        "--health-address", type=ipaddress.ip_address, default="127.0.0.1", metavar="IP",
        help="where /healthz listens (default: 127.0.0.1)",
    )  # fmt: skip
    parser.add_argument(
        "--health-port", type=int, default=8081, metavar="N", help="(default: 8081)"
    )
    parser.add_argument(
        "--log-level", choices=("debug", "info", "warning", "error"), default="info",
        help="(default: info)",
    )  # fmt: skip
    add_access_flags(parser)
    return dispatch(parser, argv)


def run(args: argparse.Namespace) -> int:
    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s")
    logging.getLogger("viru_operator").setLevel(args.log_level.upper())
    if args.log_level == "debug":
        logging.getLogger("kopf").setLevel(logging.DEBUG)

    access = access_from(args, args.prometheus_url)
    kube = _connect()
    _compile_kernels()
    history = HistoryReader(access)
    scheduler = Scheduler(lambda policy: Reconciler(kube, Prometheus(access), history, policy))

    settings = kopf.OperatorSettings()
    settings.scanning.disabled = True  # it would need the right to list CRDs and namespaces
    settings.posting.enabled = False
    host = f"[{args.health_address}]" if args.health_address.version == 6 else args.health_address
    logger.info("watching %s in all namespaces", PLURAL)
    kopf.run(
        registry=_handlers(scheduler),
        settings=settings,
        standalone=True,
        # kopf's own choice needs a user name, and a container's user often has none.
        identity=cast(Any, "viru"),
        clusterwide=True,
        liveness_endpoint=f"http://{host}:{args.health_port}/healthz",
    )
    return 0


def _compile_kernels() -> None:
    """Make a few decisions before reporting healthy, so that the first real one is on time."""
    controller = Controller(
        Settings(
            1, 2, steps_per_day=24, target=None, cost=1.0, limit=None, shortfall=0.1, startup=1
        )
    )
    for step in range(3):
        controller.rehearse(step, 1.0)


def _connect() -> Kube:
    configuration = Configuration()
    try:
        load_incluster_config(configuration)
    except ConfigException:
        try:
            load_kube_config(client_configuration=configuration, persist_config=False)
        except ConfigException as error:
            raise InputError(f"not in a pod, and no usable kubeconfig: {error}") from None
    configuration.connection_pool_maxsize = THREADS
    kube = Kube(configuration)
    try:
        kube.get(f"/apis/{API_VERSION}/{PLURAL}", limit="1")
    except KubeError as error:
        hint = "; is the CRD installed?" if error.status == 404 else ""
        raise InputError(f"cannot list {PLURAL}: {error}{hint}") from None
    return kube


def _handlers(scheduler: Scheduler) -> kopf.OperatorRegistry:
    registry = kopf.OperatorRegistry()

    @kopf.on.login(registry=registry)
    def login(**context: Any) -> kopf.ConnectionInfo | None:
        return kopf.login_via_client(**context)

    @kopf.on.event(GROUP, VERSION, PLURAL, registry=registry)
    async def on_policy(event: kopf.RawEvent, **_: Any) -> None:
        policy = Policy.of(dict(event["object"]))
        if event["type"] == "DELETED" or "deletionTimestamp" in policy.body["metadata"]:
            scheduler.remove(policy.uid)
        else:
            scheduler.update(policy)

    @kopf.on.cleanup(registry=registry)
    async def stop(**_: Any) -> None:
        await scheduler.stop()

    return registry
