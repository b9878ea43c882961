"""Find an operator that is already installed: it is whatever may write a job's status and make its pods or JobSet."""

from collections.abc import Iterator

from harness.kube.client import Kube
from harness.kube.errors import ignore_status
from harness.model.kinds.registry import list_operated_kinds
from harness.model.objects import WORKLOADS, Json, dig, get_name

_RBAC = "/apis/rbac.authorization.k8s.io/v1"


def find_installed_workloads(kube: Kube) -> list[str]:
    """Return the API paths of the operator's workloads. There are none if it runs elsewhere or we may not look."""
    with ignore_status(403):
        return [
            f"/apis/apps/v1/namespaces/{namespace}/{plural}/{get_name(workload)}"
            for namespace, account in sorted(set(_list_accounts(kube)))
            for plural in WORKLOADS
            for workload in kube.items(f"/apis/apps/v1/namespaces/{namespace}/{plural}")
            if dig(workload, "spec", "template", "spec", "serviceAccountName", default="default") == account
        ]
    return []


def _list_accounts(kube: Kube) -> Iterator[tuple[str, str]]:
    # A cluster role bound within one namespace does not count, since that is how users get such rights.
    for kind in ("ClusterRole", "Role"):
        found = filter(_is_operator_role, kube.items(f"{_RBAC}/{kind.lower()}s"))
        roles = {(_get_namespace(role), get_name(role)) for role in found}
        if not roles:
            continue
        for binding in kube.items(f"{_RBAC}/{kind.lower()}bindings"):
            if binding["roleRef"]["kind"] == kind and (_get_namespace(binding), binding["roleRef"]["name"]) in roles:
                for subject in binding.get("subjects") or []:
                    if subject["kind"] == "ServiceAccount":
                        yield subject.get("namespace") or _get_namespace(binding), subject["name"]


def _get_namespace(obj: Json) -> str:
    return str(dig(obj, "metadata", "namespace", default=""))


def _is_operator_role(role: Json) -> bool:
    def allows(group: str, resource: str, *verbs: str) -> bool:
        # The group must be named, or every administrator's role would count.
        return any(
            group in rule.get("apiGroups", [])
            and {resource, "*"} & set(rule.get("resources", []))
            and {*verbs, "*"} & set(rule["verbs"])
            for rule in role.get("rules") or []
        )

    return any(
        allows(kind.group, f"{kind.plural}/status", "update", "patch") and allows(*kind.child_resource, "create")
        for kind in list_operated_kinds()
    )
