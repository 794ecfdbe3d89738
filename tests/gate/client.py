"""usage: client.py MODE PROGRAM < CALLS

Calls the tools of `PROGRAM mcp` with the official client, and prints their names and the results.
"""

import asyncio
import json
import os
import sys

from mcp import Client, StdioServerParameters


async def main() -> None:
    mode, program = sys.argv[1:]
    server = StdioServerParameters(command=program, args=["mcp"], env=dict(os.environ))
    async with Client(server, mode=mode) as client:
        results: list[object] = [sorted(tool.name for tool in (await client.list_tools()).tools)]
        for name, arguments in json.load(sys.stdin):
            result = await client.call_tool(name, arguments)
            results.append(result.model_dump(mode="json", by_alias=True))
    json.dump(results, sys.stdout)


if __name__ == "__main__":
    asyncio.run(main())
