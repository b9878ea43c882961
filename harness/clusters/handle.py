"""A cluster's identity: enough for any process to reach or delete it, and no secret."""

import socket
import uuid
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, Field

ProviderName = Literal["embedded", "kind", "existing"]


class KindOptions(BaseModel, frozen=True):
    node_image: str | None = None
    workers: int = 0
    offline: bool = False


class ClusterHandle(BaseModel, frozen=True):
    provider: ProviderName
    name: str
    # When it goes even if nothing deletes it, in seconds since the epoch.
    expires_at: int
    # Whether it belongs to no running build.
    kept: bool = False
    host: str = Field(default_factory=socket.gethostname)
    kubeconfig: Path | None = None
    context: str | None = None
    # For an existing cluster: where that context led when the build began.
    server: str | None = None
    kind: KindOptions = KindOptions()

    @property
    def is_on_another_host(self) -> bool:
        return self.provider != "existing" and self.host != socket.gethostname()


def new_name() -> str:
    return f"tfjob-{uuid.uuid4().hex[:10]}"
