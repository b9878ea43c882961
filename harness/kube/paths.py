"""Where the API server keeps things."""

CORE = "/api/v1"


def group(api_version: str) -> str:
    return f"{'/apis' if '/' in api_version else '/api'}/{api_version}"


def collection(group_path: str, plural: str, namespace: str | None) -> str:
    """With no namespace: of a kind that has none, or across all of them."""
    return f"{group_path}/namespaces/{namespace}/{plural}" if namespace else f"{group_path}/{plural}"
