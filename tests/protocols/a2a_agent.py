"""An agent written with the official A2A SDK, to serve as a remote. It logs when it holds or cancels a task.

a2a_agent.py PORT
"""

import asyncio
import sys
from collections import Counter
from typing import Any

import uvicorn
from a2a import types
from a2a.helpers import new_task_from_user_message, new_text_message
from a2a.server.agent_execution import AgentExecutor
from a2a.server.request_handlers import DefaultRequestHandler
from a2a.server.routes import create_agent_card_routes, create_jsonrpc_routes
from a2a.server.tasks import InMemoryTaskStore, TaskUpdater
from starlette.applications import Starlette


class Shouter(AgentExecutor):  # type: ignore[misc]
    def __init__(self) -> None:
        self.turns: Counter[str] = Counter()

    async def execute(self, context: Any, event_queue: Any) -> None:
        text = context.get_user_input()
        self.turns[context.context_id] += 1
        if text == "briefly":
            await event_queue.enqueue_event(new_text_message("A message, and no task."))
            return
        if context.current_task is None:
            await event_queue.enqueue_event(new_task_from_user_message(context.message))
        task = TaskUpdater(event_queue, context.task_id, context.context_id)
        await task.start_work()
        if text == "fail":
            await task.failed(new_text_message("Out of breath."))
        elif text == "ask":
            await task.requires_input(new_text_message("Shout what?"))
        elif text == "hold":
            print("holding", file=sys.stderr, flush=True)
            await asyncio.Event().wait()
        else:
            turn = self.turns[context.context_id]
            if context.current_task is not None:
                text += ", as asked"
            await task.add_artifact([types.Part(text=f"Turn {turn}: ")], artifact_id="shout")
            await task.add_artifact([types.Part(text=text.upper())], artifact_id="shout", append=True, last_chunk=True)
            await task.complete()

    async def cancel(self, context: Any, event_queue: Any) -> None:
        print("cancelled", file=sys.stderr, flush=True)
        await TaskUpdater(event_queue, context.task_id, context.context_id).cancel()


def main(port: str) -> None:
    url = f"http://127.0.0.1:{port}/rpc"
    card = types.AgentCard(
        name="shouter",
        description="Repeats what it hears, louder.",
        version="1",
        supported_interfaces=[types.AgentInterface(url=url, protocol_binding="JSONRPC", protocol_version="1.0")],
        capabilities=types.AgentCapabilities(),
        default_input_modes=["text/plain"],
        default_output_modes=["text/plain"],
    )
    handler = DefaultRequestHandler(Shouter(), InMemoryTaskStore(), card)
    app = Starlette(routes=create_agent_card_routes(card) + create_jsonrpc_routes(handler, "/rpc"))
    uvicorn.run(app, host="127.0.0.1", port=int(port), log_level="info")


main(*sys.argv[1:])
