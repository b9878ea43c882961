"""A fault is a function that stands in for one of the operator's, and is handed the real one first."""

from collections.abc import Callable
from typing import Any, TypeVar

_Fault = TypeVar("_Fault", bound=Callable[..., Any])

# This maps each fault's name to the patches that seed it. A patch may be given a function that says when it applies.
FAULTS: dict[str, list[Callable[..., None]]] = {}


def instead_of(owner: object, attribute: str, name: str = "") -> Callable[[_Fault], _Fault]:
    def register(fault: _Fault) -> _Fault:
        _register(name or fault.__name__, owner, attribute, fault)
        return fault

    return register


def after(owner: object, attribute: str) -> Callable[[_Fault], _Fault]:
    """Declare a fault that changes a result in place. It is given the result, and then the arguments."""

    def register(fault: _Fault) -> _Fault:
        def spoil(real: Callable[..., Any], *arguments: Any) -> Any:
            fault(result := real(*arguments), *arguments)
            return result

        _register(fault.__name__, owner, attribute, spoil)
        return fault

    return register


def _register(name: str, owner: object, attribute: str, stand_in: Callable[..., Any]) -> None:
    def seed(applies: Callable[[], bool] = lambda: True) -> None:
        real = getattr(owner, attribute)

        def call(*arguments: Any, **named: Any) -> Any:
            return stand_in(real, *arguments, **named) if applies() else real(*arguments, **named)

        setattr(owner, attribute, call)

    FAULTS.setdefault(name.replace("_", "-"), []).append(seed)
