"""The hub's proxy: the Python build of configurable-http-proxy, made fit for a class.

It installs with pip, where the usual one needs Node.js. As it comes, it carries ten requests at a
time, ends each after 20 seconds, and cannot carry the binary messages between Lab and a kernel.
"""

import asyncio
import logging
import sys
from contextlib import suppress

from configurable_http_proxy import cli, configproxy
from configurable_http_proxy.handlers import ProxyHandler
from tornado.httpclient import AsyncHTTPClient, HTTPClientError
from tornado.websocket import WebSocketClosedError, websocket_connect

MOST_REQUESTS = 500
LONGEST_REQUEST_MS = 600_000  # a server's start, or the export of a handout
LARGEST_OUTPUT = 100 * 2**20  # bytes, as for a file


class _Relay(ProxyHandler):
    """Passes a WebSocket's protocol, its messages and its end from either side to the other."""

    async def start_ws_client(self, path: str) -> None:
        request = self._get_proxy_request(
            (await self.get_target_url(path)).replace("http", "ws", 1)
        )
        try:
            self.ws_client = await websocket_connect(request, max_message_size=LARGEST_OUTPUT)
        except (HTTPClientError, OSError) as error:
            refusal = getattr(error, "code", 599)  # 599 is Tornado's for no answer
            self.send_error(503 if refusal == 599 else refusal)

    def select_subprotocol(self, offered: list[str]) -> str | None:
        answer = self.ws_client.headers
        return answer.get("Sec-WebSocket-Protocol") if answer else None

    def open(self, path: str) -> None:
        self._relaying = asyncio.create_task(self._to_browser())

    async def _to_browser(self) -> None:
        with suppress(WebSocketClosedError):
            while self.ws_client and (message := await self.ws_client.read_message()) is not None:
                await self.write_message(message, binary=isinstance(message, bytes))
        self.close()

    async def on_message(self, message: str | bytes) -> None:
        with suppress(WebSocketClosedError):
            if self.ws_client:
                await self.ws_client.write_message(message, binary=isinstance(message, bytes))


if __name__ == "__main__":
    AsyncHTTPClient.configure(None, max_clients=MOST_REQUESTS)
    logging.getLogger("tornado.access").disabled = True  # the hub logs these, without their tokens
    configproxy.ProxyHandler = _Relay
    # Its own X-Forwarded headers would spoil those of an HTTPS server in front of it.
    cli.main(["--no-x-forward", f"--proxy-timeout={LONGEST_REQUEST_MS}", *sys.argv[1:]])
