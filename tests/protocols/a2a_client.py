"""The official A2A client, driven by lines of JSON: {"name": METHOD, "arguments": PARAMS}.

a2a_client.py URL TOKEN

It prints a line for each reply or event, {"end": true} after a stream, and {"error": CLASS} for an exception.
"""

import asyncio
import json
import sys
from typing import Any

import httpx2
from a2a import types
from a2a.client import ClientConfig, create_client
from a2a.utils.errors import A2AError
from google.protobuf.json_format import MessageToDict, ParseDict


def show(value: object) -> None:
    print(json.dumps(value), flush=True)


async def show_all(events: Any) -> None:
    async for event in events:
        show(MessageToDict(event))
    show({"end": True})


async def main(url: str, token: str) -> None:
    http = httpx2.AsyncClient(headers={"Authorization": f"Bearer {token}"}, timeout=120)
    streaming = await create_client(url, ClientConfig(httpx_client=http))
    blocking = await create_client(url, ClientConfig(httpx_client=http, streaming=False))
    streams = {
        "SendMessage": (blocking.send_message, types.SendMessageRequest),
        "SendStreamingMessage": (streaming.send_message, types.SendMessageRequest),
        "SubscribeToTask": (streaming.subscribe, types.SubscribeToTaskRequest),
    }
    calls = {
        "GetTask": (blocking.get_task, types.GetTaskRequest),
        "ListTasks": (blocking.list_tasks, types.ListTasksRequest),
        "CancelTask": (blocking.cancel_task, types.CancelTaskRequest),
        "GetExtendedAgentCard": (blocking.get_extended_agent_card, types.GetExtendedAgentCardRequest),
    }
    while line := await asyncio.to_thread(sys.stdin.readline):
        call = json.loads(line)
        method, request = (streams | calls)[call["name"]]
        try:
            outcome = method(ParseDict(call["arguments"], request()))
            if call["name"] in streams:
                await show_all(outcome)
            else:
                show(MessageToDict(await outcome))
        except A2AError as error:
            show({"error": type(error).__name__, "message": str(error)})


asyncio.run(main(*sys.argv[1:]))
