"""Keeping connections that ask for nothing from using up the server."""

import asyncio

from uvicorn.protocols.http.h11_impl import H11Protocol

MOST_CONNECTIONS = 512
_IDLE_SECONDS = 20.0


class HttpConnection(H11Protocol):
    """uvicorn by itself waits for ever for a request's headers."""

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._begin_waiting()
        if len(self.connections) > MOST_CONNECTIONS:
            idle = (other for other in self.connections if isinstance(other, HttpConnection) and other._is_idle())
            oldest = min(idle, key=lambda other: other._expiry.when())  # at worst, this one
            self.connections.discard(oldest)
            oldest.transport.abort()

    def on_response_complete(self) -> None:
        self._expiry.cancel()
        self._begin_waiting()
        super().on_response_complete()

    def connection_lost(self, exc: Exception | None) -> None:
        self._expiry.cancel()
        super().connection_lost(exc)

    def shutdown(self) -> None:
        """A job may take hours, so it is not waited for: its client sees a broken response."""
        self.transport.abort()

    def _begin_waiting(self) -> None:
        self._expiry = self.loop.call_later(_IDLE_SECONDS, self._close_if_idle)

    def _is_idle(self) -> bool:
        return self.cycle is None or self.cycle.response_complete

    def _close_if_idle(self) -> None:
        if self._is_idle():
            self.transport.close()
