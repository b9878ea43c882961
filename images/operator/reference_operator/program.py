"""Run the operator's controller and servers."""

import argparse
import logging
import os
import signal
import sys

from reference_operator import controller, leadership, metrics, pytorch, webhook
from reference_operator.api import Api

_IS_LEADING = "leader_election_master_status"


def main() -> None:
    parser = argparse.ArgumentParser(description="These flags are among those of Kubeflow's operator.")
    parser.add_argument("--pytorch-init-container-image", default=pytorch.init_image)
    parser.add_argument("--leader-elect", action="store_true")
    flags = parser.parse_args()
    pytorch.init_image = flags.pytorch_init_container_image
    logging.basicConfig(level=logging.INFO, format="%(asctime)s %(levelname)s %(message)s")
    # Process 1 of a container ignores the signals that it does not handle.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))

    api = Api()
    if flags.leader_elect:
        metrics.samples[_IS_LEADING] = lambda: 0
    metrics.start()
    webhook.start(api, os.environ["POD_NAMESPACE"])
    if flags.leader_elect:
        leadership.wait_to_lead(api, os.environ["POD_NAMESPACE"])
        metrics.samples[_IS_LEADING] = lambda: 1
    controller.Controller(api).run()
