"""The private Prefect server, on a loopback socket that its parent has bound: server_process FD standing|temporary"""

import socket
import sys
from typing import Any

from .children import die_with_parent


def same_origin_only(app: Any, port: int) -> Any:
    """CORS only hides an answer. This refuses the request, and also a foreign name that resolves to loopback."""
    hosts = {f"{name}:{port}".encode() for name in ("127.0.0.1", "localhost")}
    origins = {None, *(b"http://" + host for host in hosts)}

    async def guarded(scope: dict[str, Any], receive: Any, send: Any) -> None:
        headers = dict(scope.get("headers", ()))
        if scope["type"] == "lifespan" or (headers.get(b"host") in hosts and headers.get(b"origin") in origins):
            await app(scope, receive, send)
        elif scope["type"] == "websocket":
            await send({"type": "websocket.close"})
        else:
            await send({"type": "http.response.start", "status": 403, "headers": []})
            await send({"type": "http.response.body", "body": b"Other web origins are refused.\n"})

    return guarded


def main() -> None:
    die_with_parent()
    import uvicorn
    from prefect.server.api.server import create_app

    listener = socket.socket(fileno=int(sys.argv[1]))
    app = create_app(ephemeral=sys.argv[2] == "temporary", final=True)
    guarded = same_origin_only(app, listener.getsockname()[1])
    uvicorn.Server(uvicorn.Config(guarded, log_level="error", lifespan="on", timeout_graceful_shutdown=3)).run(
        [listener]
    )


if __name__ == "__main__":
    main()
