"""The proxy, before a small server of the test's own."""

import asyncio
import os
import subprocess
import sys
from contextlib import suppress

import pytest
from tornado import httpclient, web, websocket

from tests.hub.machine import free_ports

CROWD = 30


class Echo(websocket.WebSocketHandler):
    def select_subprotocol(self, offered):
        return offered[-1]

    def open(self):
        self.write_message("hello")

    def on_message(self, message):
        self.close() if message == "bye" else self.write_message(message * 4, binary=True)


class Meeting(web.RequestHandler):
    async def get(self):
        await self.settings["everyone"].wait()


async def through(front, back):
    routes = [("/echo", Echo), ("/meet", Meeting)]
    server = web.Application(routes, everyone=asyncio.Barrier(CROWD)).listen(back, "127.0.0.1")
    client = httpclient.AsyncHTTPClient(force_instance=True, max_clients=CROWD)
    while True:
        with suppress(OSError):
            await client.fetch(f"http://{front}/_chp_healthz")
            break
        await asyncio.sleep(0.1)
    await asyncio.gather(*(client.fetch(f"http://{front}/meet") for _ in range(CROWD)))

    link = await websocket.websocket_connect(
        f"ws://{front}/echo", subprotocols=["old", "new"], max_message_size=2**30
    )
    assert link.selected_subprotocol == "new" and await link.read_message() == "hello"
    await link.write_message(picture := b"\xff" * 3_000_000, binary=True)
    assert await link.read_message() == picture * 4
    await link.write_message("bye")
    assert await link.read_message() is None

    with pytest.raises(httpclient.HTTPClientError, match="404"):
        await websocket.websocket_connect(f"ws://{front}/nothing")
    server.stop()
    with pytest.raises(httpclient.HTTPClientError, match="503"):
        await websocket.websocket_connect(f"ws://{front}/echo")


@pytest.mark.heavy
def test_it_carries_a_crowd_and_a_kernels_socket():
    front, api, back = free_ports(3)
    command = [sys.executable, "-m", "warplab.hub.proxy", "--ip=127.0.0.1", f"--port={front}"]
    command += ["--api-ip=127.0.0.1", f"--api-port={api}"]
    command += [f"--default-target=http://127.0.0.1:{back}"]
    with subprocess.Popen(command, env=os.environ | {"CONFIGPROXY_AUTH_TOKEN": "test"}) as proxy:
        try:
            asyncio.run(asyncio.wait_for(through(f"127.0.0.1:{front}", back), 120))
        finally:
            proxy.kill()
