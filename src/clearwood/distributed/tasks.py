"""Independent tasks on one shared value, of which each worker gets a copy."""

from collections.abc import Callable
from typing import Any

from clearwood.distributed.hub import Envelope


class Tasks:
    def __init__(self, client: Any, shared: Any) -> None:
        # In the graph rather than scattered, so that Dask can send it again if a worker is lost.
        self._client = client
        self._shared = client.submit(Envelope, Envelope(shared), pure=False)

    def start(self, function: Callable[..., Any], *arguments: Any) -> Callable[[], Any]:
        """Start function(shared, *arguments). Returns a call that waits for its result."""
        future = self._client.submit(_run, function, self._shared, Envelope(arguments), pure=False)
        return lambda: future.result()


def _run(function: Callable[..., Any], shared: Envelope, arguments: Envelope) -> Any:
    return function(shared.content.content, *arguments.content)
