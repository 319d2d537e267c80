"""A device from a labgrid coordinator, reserved by its place's tags.

The place is reserved but never acquired. An acquired place stays locked until someone frees it, whereas a
reservation lapses a minute after its last poll: so not even a host that loses power keeps a phone.
"""

import contextlib
import getpass
import logging
import os
import queue
import re
import socket
import threading
import time
from collections.abc import Iterator, Mapping
from typing import Any

from hilbench.errors import DeviceBusyError, DeviceError, InputError, LinkError, MissingExtraError

ADDRESS_TAG = "hilbench_device"
DEFAULT_PORT = 20408
KEEP_ALIVE_S = 10.0
POLL_S = 0.5
CALL_TIMEOUT_S = 10.0

_log = logging.getLogger(__name__)


@contextlib.contextmanager
def reserved(tags: Mapping[str, str], coordinator: str | None = None, wait_s: float = 600.0) -> Iterator[str]:
    """The hilbench address of a place with these tags. `coordinator` defaults to $LG_COORDINATOR."""
    if not tags:
        raise InputError("name at least one tag of the labgrid place, as in board=pixel8")
    with contextlib.ExitStack() as stack:
        client = stack.enter_context(
            contextlib.closing(_CoordinatorClient(_coordinator_address(coordinator)))
        )
        client.sign_in()
        _check_known(tags, client)
        token = client.call("CreateReservation", filters={"main": {"filter": dict(tags)}}).reservation.token
        stack.callback(_cancel, client, token)
        name = _allocated(client, token, wait_s, tags)
        stack.enter_context(_kept_alive(client, token, name))
        yield _device_address(client, name)


class _CoordinatorClient:
    """labgrid's own client is a command line that prints its results, so this speaks its gRPC protocol."""

    def __init__(self, address: str) -> None:
        try:
            import grpc
            from labgrid.remote.generated import labgrid_coordinator_pb2, labgrid_coordinator_pb2_grpc
        except ImportError as error:
            raise MissingExtraError("Reserving a device with labgrid", "labgrid") from error
        self.address = address
        self._grpc, self._messages = grpc, labgrid_coordinator_pb2
        # The coordinator knows a client by its connection, which channels would otherwise share.
        self._channel = grpc.insecure_channel(address, options=[("grpc.use_local_subchannel_pool", 1)])
        self._stub = labgrid_coordinator_pb2_grpc.CoordinatorStub(self._channel)
        self._outbox: queue.SimpleQueue[Any] = queue.SimpleQueue()
        self._inbox = self._stub.ClientStream(iter(self._outbox.get, None))

    def sign_in(self) -> None:
        """Under a name of this process's own, since whoever has the same name may acquire the place."""
        from labgrid import __version__

        host = os.environ.get("LG_HOSTNAME") or socket.gethostname()
        user = os.environ.get("LG_USERNAME") or getpass.getuser()
        self.places()  # unlike the stream, a call gives up on a coordinator that does not answer
        self._exchange(startup={"version": __version__, "name": f"{host}/{user}-hilbench-{os.getpid()}"})

    def call(self, method: str, **fields: Any) -> Any:
        with self._translating_errors():
            request = getattr(self._messages, f"{method}Request")(**fields)
            return getattr(self._stub, method)(request, timeout=CALL_TIMEOUT_S)

    def places(self) -> list[Any]:
        return list(self.call("GetPlaces").places)

    def resources(self) -> list[Any]:
        updates = self._exchange(subscribe={"all_resources": True})
        return [update.resource for update in updates if update.HasField("resource")]

    def close(self) -> None:
        self._outbox.put(None)
        self._channel.close()

    def _exchange(self, **message: Any) -> list[Any]:
        """The updates that arrive until the coordinator has dealt with the message."""
        self._outbox.put(self._messages.ClientInMessage(**message))
        self._outbox.put(self._messages.ClientInMessage(sync={"id": 1}))
        updates = []
        with self._translating_errors():
            for reply in self._inbox:
                updates += reply.updates
                if reply.HasField("sync"):
                    break
        return updates

    @contextlib.contextmanager
    def _translating_errors(self) -> Iterator[None]:
        codes = self._grpc.StatusCode
        try:
            yield
        except self._grpc.RpcError as error:
            if error.code() in (codes.UNAVAILABLE, codes.DEADLINE_EXCEEDED):
                raise LinkError(
                    f"the labgrid coordinator at {self.address} does not answer. Is LG_COORDINATOR right?"
                ) from error
            kind = InputError if error.code() == codes.INVALID_ARGUMENT else DeviceError
            raise kind(f"the labgrid coordinator at {self.address} refused: {error.details()}") from error


def _coordinator_address(given: str | None) -> str:
    address = given or os.environ.get("LG_COORDINATOR") or "127.0.0.1"
    parts = re.fullmatch(r"([\w.-]+|\[[0-9a-fA-F:]+\])(?::([0-9]{1,5}))?", address)
    if not parts or int(parts[2] or 0) > 65535:
        raise InputError(f"'{address}' is no labgrid coordinator. Give HOST or HOST:PORT")
    return f"{parts[1]}:{parts[2] or DEFAULT_PORT}"


def _spelt(tags: Mapping[str, str]) -> str:
    return " ".join(f"{key}={value}" for key, value in sorted(tags.items()))


def _check_known(tags: Mapping[str, str], client: _CoordinatorClient) -> None:
    """The coordinator would let such a reservation wait for ever."""
    places = [{**place.tags, "name": place.name} for place in client.places()]
    if not any(tags.items() <= place.items() for place in places):
        seen = sorted({f"{key}={place[key]}" for place in places for key in tags if key in place})
        raise InputError(
            f"no labgrid place at {client.address} has the tags {_spelt(tags)}. "
            + (f"There are places with: {', '.join(seen[:20])}" if seen else "None has any of these keys")
        )


def _allocated(client: _CoordinatorClient, token: str, wait_s: float, tags: Mapping[str, str]) -> str:
    deadline = time.monotonic() + wait_s
    while not (places := client.call("PollReservation", token=token).reservation.allocations):
        if time.monotonic() >= deadline:
            raise DeviceBusyError(
                f"every labgrid place with {_spelt(tags)} is in use, after {wait_s:g} s. `--wait` waits longer"
            )
        time.sleep(POLL_S)
    return str(places["main"])


@contextlib.contextmanager
def _kept_alive(client: _CoordinatorClient, token: str, name: str) -> Iterator[None]:
    done = threading.Event()

    def poll() -> None:
        held = True
        while held and not done.wait(KEEP_ALIVE_S):
            try:
                held = bool(client.call("PollReservation", token=token).reservation.allocations)
            except LinkError:
                continue  # the reservation outlasts several missed polls
            except DeviceError:
                held = False
        if not held:
            _log.warning(
                "The labgrid reservation of %s has ended, so others may now be given the place.", name
            )

    thread = threading.Thread(target=poll, name="labgrid-keep-alive", daemon=True)
    thread.start()
    try:
        yield
    finally:
        done.set()
        thread.join()


def _cancel(client: _CoordinatorClient, token: str) -> None:
    # If this fails, the reservation is gone already or lapses by itself. The caller's own error matters more.
    with contextlib.suppress(DeviceError):
        client.call("CancelReservation", token=token)


def _device_address(client: _CoordinatorClient, name: str) -> str:
    """From the place's tag, since labgrid 26 has no resource for adb; else from its NetworkService."""
    from labgrid.remote.common import Place, build_dict_from_map

    for place in (Place.from_pb2(each) for each in client.places() if each.name == name):
        if address := place.tags.get(ADDRESS_TAG):
            return str(address)
        for resource in client.resources():
            path = resource.path
            if resource.cls == "NetworkService" and place.hasmatch(
                (path.exporter_name, path.group_name, resource.cls, path.resource_name)
            ):
                service = build_dict_from_map(resource.params)
                host = f"[{service['address']}]" if ":" in service["address"] else service["address"]
                return f"ssh://{service['username']}@{host}:{service.get('port') or 22}"
    raise DeviceError(
        f"the labgrid place {name} has neither a NetworkService nor the tag {ADDRESS_TAG}. Name its device with: "
        f"labgrid-client -p {name} set-tags {ADDRESS_TAG}=adb://HOST:5037/SERIAL"
    )
