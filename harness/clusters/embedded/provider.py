"""The embedded cluster as a provider."""

from pathlib import Path

from harness.clusters.embedded import namespaces, registry
from harness.clusters.embedded.inside.init import LAST_WORDS
from harness.clusters.embedded.runtime import Runtime
from harness.clusters.provider import Provider
from harness.host import files
from harness.host.deadline import Deadline
from harness.host.images import Image
from harness.kube.client import Kube
from harness.kube.connection import Connection
from harness.model.failures import error
from harness.model.text import last_lines


class Embedded(Provider):
    @property
    def _folder(self) -> Path:
        folder = registry.folder(self.handle.name)
        if self.handle.is_on_another_host and not folder.is_dir():
            summary = f"the embedded cluster {self.handle.name} is bound to the host {self.handle.host}"
            raise error("cluster-unreachable", summary, remedy="Run every step of the build on that host.")
        return folder

    def kubeconfig(self) -> Path:
        return self._folder / "kubeconfig"

    def create(self, deadline: Deadline) -> None:
        from harness.clusters.embedded.boot import boot

        boot(self, deadline)

    def check_alive(self) -> None:
        self._running_entry()

    def _running_entry(self) -> registry.Entry:
        logs = self._folder / "logs"
        entry = registry.find(self.handle.name)
        if not entry:
            raise error("cluster-unreachable", f"there is no embedded cluster named {self.handle.name}")
        last_words = files.read_end(logs / LAST_WORDS)
        if last_words or not entry.is_running():
            said = last_lines(files.read_end(logs / f"{last_words.partition(' ')[0]}.log"), 10)
            raise error("cluster-crashed", f"the cluster stopped: {last_words or 'it was killed'}", said)
        return entry

    def connect(self, deadline: Deadline) -> Kube:
        self.check_alive()
        return Kube(Connection(self.kubeconfig(), key_folder=self._folder, explain_silence=self.check_alive), deadline)

    def load_image(self, image: Image, deadline: Deadline) -> None:
        entry = self._running_entry()
        Runtime(entry.ctr, entry.init.pid, deadline).load(image)

    def logs(self) -> dict[str, str]:
        return {path.name: files.read_end(path, 1 << 20) for path in sorted(self._folder.glob("logs/*.log"))}

    def delete(self, deadline: Deadline) -> None:
        folder = self._folder
        if entry := registry.find(self.handle.name):
            entry.init.kill(deadline)
        namespaces.remove_tree(folder, deadline)
