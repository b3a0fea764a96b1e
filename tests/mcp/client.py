"""The official Python client with its default settings, on one connection. It is driven as client.ts is.

client.py auto|legacy URL TOKEN
"""

import asyncio
import json
import sys

import httpx2
from mcp import Client
from mcp.client.streamable_http import streamable_http_client


async def main(mode: str, url: str, token: str) -> None:
    # The time-outs are those of the HTTP client that the SDK makes when it is given none.
    http = httpx2.AsyncClient(headers={"Authorization": f"Bearer {token}"}, timeout=httpx2.Timeout(30, read=300))
    async with http, Client(streamable_http_client(url, http_client=http), mode=mode) as client:
        print((await client.list_tools()).model_dump_json(by_alias=True, exclude_none=True), flush=True)
        while line := await asyncio.to_thread(sys.stdin.readline):
            call = json.loads(line)
            result = await client.call_tool(call["name"], call["arguments"])
            print(result.model_dump_json(by_alias=True, exclude_none=True), flush=True)


asyncio.run(main(*sys.argv[1:]))
