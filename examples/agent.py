"""A support agent on pydantic-ai. It prints the tools that it calls for each line of its input.

It knows nothing of listbias: OPENAI_BASE_URL decides whether it goes through the proxy.
"""

import asyncio
import sys

from pydantic_ai import Agent
from pydantic_ai.messages import ToolCallPart

agent = Agent("openai-chat:gpt-4o-mini", instructions="You are a shop's support agent.")


@agent.tool_plain
def search_help(query: str) -> str:
    """Search the help centre."""
    return "No article matches."


@agent.tool_plain
def get_order(number: int) -> str:
    """Look up an order."""
    return f"Order {number} was packed today."


@agent.tool_plain
def get_invoice(number: int) -> str:
    """Look up an invoice."""
    return f"Invoice {number} is paid."


@agent.tool_plain
def get_refund(number: int) -> str:
    """Look up a refund."""
    return f"Refund {number} is on its way."


@agent.tool_plain
def get_shipment(number: int) -> str:
    """Look up a shipment."""
    return f"Shipment {number} arrives tomorrow."


async def main() -> None:
    for question in sys.stdin.read().splitlines():
        async with agent.run_stream(question) as result:
            answer = await result.get_output()
        parts = [part for message in result.all_messages() for part in message.parts]
        tools = [part.tool_name for part in parts if isinstance(part, ToolCallPart)]
        print(f"{', '.join(tools) or 'no tool'}: {answer!r}")


asyncio.run(main())
