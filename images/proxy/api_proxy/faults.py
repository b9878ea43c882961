"""Keep the faults that tests have asked for, and what the operator has done in their namespaces."""

import contextlib
import threading
import time
from dataclasses import dataclass, field
from typing import Any

from api_proxy.requests import Request
from api_proxy.watches import Watch

Json = dict[str, Any]

# A killed pod has stopped well within this, and its address may then go to another.
_DEAD_SECONDS = 60
_LONGEST_WAIT_SECONDS = 1
# Events are half of an operator's requests, and count against its own rate limit. Once a session has asked for it,
# each is answered this late, for this long.
_SLOW_EVENT_SECONDS = 1
_SLOW_EVENTS_FOR_SECONDS = 60
_RELEASING = ("release", "lift", "close")


@dataclass(eq=False)
class Fault:
    # This is hold or expire for a watch, and fail, delay, lose_answer or kill_after for a write.
    kind: str
    resource: str
    verb: str = ""
    containing: str = ""
    nth: int = 1
    code: int = 500
    seconds: float = 0
    # Such a hold keeps back only its own namespace's events. To that job it is a lag, and other jobs go on.
    is_local: bool = False
    is_armed: bool = True
    was_injected: bool = False

    def is_due(self, request: Request) -> bool:
        """Count the request if it matches, and return whether it is the one that this fault is for."""
        is_alike = (self.verb, self.resource) == (request.verb, request.resource) and not request.is_dry_run
        if not (self.is_armed and is_alike and self.containing.encode() in request.body):
            return False
        self.nth -= 1
        self.is_armed = self.nth > 0
        return self.nth == 0


@dataclass
class Session:
    """A session belongs to one test, and so to one namespace."""

    faults: list[Fault] = field(default_factory=list)
    writes: list[Json] = field(default_factory=list)
    in_flight: int = 0
    delayed: int = 0
    events_delivered: int = 0
    last_active_at: float = 0
    is_lifted: bool = False
    # An operator that is at work for other tests may not have come to this job, so its quiet is divided by this.
    busy_factor: float = 20

    @property
    def quiet_seconds(self) -> float:
        return 0 if self.in_flight else time.monotonic() - self.last_active_at

    def end_request(self) -> None:
        self.in_flight = max(self.in_flight - 1, 0)
        self.last_active_at = time.monotonic()


class FaultTable:
    def __init__(self) -> None:
        # Every method holds this, and notifies it of whatever a thread may be waiting for.
        self.changed = threading.Condition()
        self._sessions: dict[str, Session] = {}
        # This counts the requests of every namespace.
        self._everything = Session()
        self._watches: set[Watch] = set()
        self._killed_at: dict[str, float] = {}
        # These clients' next watch on these resources must list them again.
        self._expired: set[tuple[str, str]] = set()
        # The operator has recovered once each of these has a watch again, and each lease a living holder.
        self._unwatched: set[str] = set()
        self._lease_holders: dict[str, str] = {}
        self._slow_events_until = 0.0

    def command(self, name: str, namespace: str, arguments: Json) -> Json:
        """Carry out one of the harness's commands, and return the session's state."""
        is_flushed = name != "poll" or self._flush_watches()
        state = self._carry_out(name, namespace, arguments)
        state["is_answering"] = state["is_answering"] or not is_flushed
        with self.changed:
            # Sending to a pod that has been deleted can block.
            watches = [each for each in self._watches if name in _RELEASING and each.is_client_connected()]
        for watch in watches:
            with contextlib.suppress(OSError):
                self.deliver(watch)
        return state

    def _flush_watches(self) -> bool:
        """Wait until each watch has been seen with nothing left to pass on, and return whether all have."""
        give_up_at = time.monotonic() + _LONGEST_WAIT_SECONDS
        with self.changed:
            behind = set(self._watches)
            while behind := {watch for watch in behind & self._watches if self._is_behind(watch)}:
                if time.monotonic() > give_up_at:
                    return False
                self.changed.wait(0.002)
        return True

    def _is_behind(self, watch: Watch) -> bool:
        is_held = any(not hold.is_local for _, hold in self._list_holds(watch))
        return not is_held and (watch.is_sending or watch.has_unread()) and watch.is_client_connected()

    def _carry_out(self, name: str, namespace: str, arguments: Json) -> Json:
        with self.changed:
            session = self._sessions.setdefault(namespace, Session())
            session.busy_factor = arguments.get("busy_factor", session.busy_factor)
            if arguments.get("slow_down_events"):
                self._slow_events_until = time.monotonic() + _SLOW_EVENTS_FOR_SECONDS
            if name == "arm":
                self._arm(session, Fault(**arguments))
            if name in _RELEASING:
                for fault in session.faults:
                    is_named = fault.kind == "hold" and arguments.get("resource") in (None, fault.resource)
                    if is_named or name != "release":
                        fault.is_armed = False
                    session.last_active_at = time.monotonic()
            session.is_lifted = name in ("lift", "close") or session.is_lifted
            if name == "close":
                del self._sessions[namespace]
            self.changed.notify_all()
            # Waiting here spares the API server, through which every command comes.
            give_up_at = time.monotonic() + _LONGEST_WAIT_SECONDS
            while self._measure_quiet(session) < arguments.get("quiet", 0) and time.monotonic() < give_up_at:
                self.changed.wait(0.02)
            return self._describe(session, arguments.get("writes_seen", len(session.writes)))

    def _measure_quiet(self, session: Session) -> float:
        return max(self._everything.quiet_seconds, session.quiet_seconds / session.busy_factor)

    def _arm(self, session: Session, fault: Fault) -> None:
        session.faults.append(fault)
        if fault.kind != "expire":
            return
        for watch in (watch for watch in self._watches if watch.resource == fault.resource):
            watch.has_expired = fault.was_injected = True
            self._expired.add((watch.client, watch.resource))
            self._unwatched.add(watch.resource)
            watch.cut()
        for held in (each for each in session.faults if each.kind == "hold" and each.resource == fault.resource):
            held.is_armed = False

    def _describe(self, session: Session, writes_seen: int) -> Json:
        now = time.monotonic()
        alive = (w for w in self._watches if not (w.has_expired or self.is_dead(w.client)) and w.is_client_connected())
        if self._unwatched:
            self._unwatched -= {watch.resource for watch in alive}
        return {
            "writes": [write | {"at": now - write["at"]} for write in session.writes[writes_seen:]],
            "injected": [fault.was_injected for fault in session.faults],
            "is_answering": bool(session.in_flight),
            "is_delaying": bool(session.delayed),
            "events_delivered": session.events_delivered,
            "quiet_seconds": self._measure_quiet(session),
            "killed": [client for client in self._killed_at if self.is_dead(client)],
            "is_recovering": bool(self._unwatched) or any(map(self.is_dead, self._lease_holders.values())),
        }

    def is_dead(self, client: str) -> bool:
        return time.monotonic() - self._killed_at.get(client, -_DEAD_SECONDS) < _DEAD_SECONDS

    def begin(self, request: Request) -> Fault | None:
        """Return the fault that a request meets, once any delay is over."""
        if request.is_queued_event and time.monotonic() < self._slow_events_until:
            time.sleep(_SLOW_EVENT_SECONDS)
        with self.changed:
            if request.resource in ("events", "leases"):
                return None
            session = self._sessions.get(request.namespace, Session())
            due = [fault for fault in session.faults if fault.is_due(request)]
            # A write meets one fault. Any other that was meant for it has missed.
            chosen = due[0] if due else None
            if chosen:
                chosen.was_injected = True
            if chosen and chosen.kind == "delay":
                session.delayed += 1
                self.changed.wait_for(lambda: session.is_lifted, chosen.seconds)
                session.delayed -= 1
            session.in_flight += 1
            self._everything.in_flight += 1
            return chosen

    def end(self, request: Request, code: int, fault: Fault | None) -> None:
        with self.changed:
            if request.resource == "leases" and request.verb != "get" and 0 < code < 300:
                self._lease_holders[request.name] = request.client
            if fault and fault.kind == "kill_after":
                self._kill(request.client)
            if request.resource in ("events", "leases"):
                return
            session = self._sessions.get(request.namespace, Session())
            session.end_request()
            self._everything.end_request()
            if request.is_write:
                what = {"verb": request.verb, "resource": request.resource, "name": request.name, "code": code}
                how = {"at": time.monotonic(), "fault": fault.kind if fault else "", "client": request.client}
                session.writes.append(what | how)

    def _kill(self, client: str) -> None:
        """From now on the client is dead to the cluster. The harness then replaces its pod."""
        self._killed_at[client] = time.monotonic()
        for watch in (watch for watch in self._watches if watch.client == client):
            self._unwatched.add(watch.resource)
            watch.cut()

    def is_too_old(self, request: Request) -> bool:
        """Return whether a watch resumes from before the server's history, as one does after it has expired."""
        with self.changed:
            was_expired = (request.client, request.resource) in self._expired
            if not request.resumes:
                self._expired.discard((request.client, request.resource))
            return was_expired and request.resumes

    def see_listing(self, request: Request) -> None:
        with self.changed:
            self._expired.discard((request.client, request.resource))

    def add_watch(self, watch: Watch) -> None:
        with self.changed:
            self._watches.add(watch)

    def remove_watch(self, watch: Watch) -> None:
        with self.changed:
            self._watches.discard(watch)

    def wait_while_held(self, watch: Watch) -> None:
        """Keep a watch's next event back. Nothing is dropped or reordered, since no real server does that."""

        def is_free() -> bool:
            holds = [hold for _, hold in self._list_holds(watch) if not hold.is_local]
            for hold in holds:
                hold.was_injected = True
            return watch.has_expired or not holds

        with self.changed:
            self.changed.wait_for(is_free)

    def deliver(self, watch: Watch, *events: bytes) -> None:
        with self.changed:
            # An operator that has just heard of a job may have yet to act on it.
            for namespace, session in self._sessions.items():
                if any(namespace.encode() in event for event in events):
                    session.last_active_at = time.monotonic()
                    if watch.resource != "events":
                        session.events_delivered += 1
        watch.deliver(events, lambda: [namespace for namespace, hold in self._list_holds(watch) if hold.is_local])

    def _list_holds(self, watch: Watch) -> list[tuple[str, Fault]]:
        with self.changed:
            faults = ((namespace, fault) for namespace, session in self._sessions.items() for fault in session.faults)
            return [(n, f) for n, f in faults if f.is_armed and (f.kind, f.resource) == ("hold", watch.resource)]
