"""The embedded cluster as a provider."""

from functools import partial

from harness.clusters import registry
from harness.clusters.embedded import namespaces, programs
from harness.clusters.embedded.inside.init import LAST_WORDS
from harness.clusters.embedded.runtime import Runtime
from harness.clusters.provider import LocalProvider
from harness.host import files
from harness.host.deadline import Deadline
from harness.host.images.builtin import PAUSE
from harness.host.images.loadable import Loadable
from harness.host.threads import side_by_side
from harness.kube.client import Kube
from harness.kube.connection import Connection
from harness.model.failures import error
from harness.model.text import last_lines


class Embedded(LocalProvider):
    def fetch_programs(self, deadline: Deadline) -> None:
        side_by_side(partial(fetch, deadline) for fetch in (programs.kubernetes, programs.containerd, PAUSE.build))

    def create(self, deadline: Deadline) -> None:
        from harness.clusters.embedded.boot import boot

        boot(self, deadline)

    def is_running(self) -> bool:
        entry = registry.find(self.handle.name)
        return bool(entry and entry.init and entry.init.is_running())

    def check_alive(self) -> None:
        logs = self.folder / "logs"
        if not logs.is_dir():
            raise error("cluster-unreachable", f"there is no embedded cluster named {self.handle.name}")
        is_running = self.is_running()
        if (last_words := files.read_end(logs / LAST_WORDS)) or not is_running:
            said = last_lines(files.read_end(logs / f"{last_words.partition(' ')[0]}.log"), 10)
            raise error("cluster-crashed", f"the cluster stopped: {last_words or 'it was killed'}", said)

    def connect(self, deadline: Deadline) -> Kube:
        self.check_alive()
        return Kube(Connection(self.kubeconfig(), key_folder=self.folder, explain_silence=self.check_alive), deadline)

    def reaches_registries(self, deadline: Deadline) -> bool:
        return False

    def load_image(self, image: Loadable, deadline: Deadline) -> None:
        self.check_alive()
        entry = registry.find(self.handle.name)
        assert entry and entry.init and entry.ctr  # noqa: PT018
        Runtime(entry.ctr, entry.init.pid, deadline).load(image)

    def logs(self, deadline: Deadline, *, after_failure: bool) -> dict[str, str]:
        return {path.name: files.read_end(path, 1 << 20) for path in sorted(self.folder.glob("logs/*.log"))}

    def delete(self, deadline: Deadline) -> None:
        folder = self.folder
        if (entry := registry.find(self.handle.name)) and entry.init:
            entry.init.kill(deadline)
        namespaces.remove_tree(folder, deadline)
