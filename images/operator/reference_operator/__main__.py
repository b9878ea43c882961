import logging
import os
import signal
import sys

from reference_operator import controller, webhook
from reference_operator.api import Api

logging.basicConfig(level=logging.INFO, format="%(asctime)s %(levelname)s %(message)s")
# Process 1 of a container ignores the signals that it does not handle.
signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))

api = Api()
webhook.start(api, os.environ["POD_NAMESPACE"])
controller.Controller(api).run()
