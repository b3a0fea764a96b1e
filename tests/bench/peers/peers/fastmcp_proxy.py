"""The fastmcp proxy at its best: one upstream session for all calls, plain JSON replies, uvloop and httptools."""

import os

import uvloop
from fastmcp import Client
from fastmcp.server import create_proxy


async def main() -> None:
    async with Client(f"{os.environ['MOCK']}/mcp") as upstream:  # a connected client is reused
        await create_proxy(upstream).run_http_async(
            host="127.0.0.1",
            port=int(os.environ["PORT"]),
            json_response=True,
            show_banner=False,
            log_level="error",
            uvicorn_config={"access_log": False},
        )


uvloop.run(main())
