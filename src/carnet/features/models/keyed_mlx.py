"""mlx_lm.server behind a key, serving one model under Carnet's name for it.

That server has no key of its own, answers any web origin, and loads whichever model a request names. A proxy would
leave its port open beside the proxy's, so this amends its handler. It is run as source by mlx-lm's own Python, and
imports nothing of Carnet. Should mlx-lm rename what it amends, it fails to start.
"""

import hmac
import importlib
import json
import os
import sys
import threading
import traceback
from typing import Any


def main() -> None:
    name = sys.argv.pop(1)
    expected = f"Bearer {os.environ.pop('CARNET_SERVICE_KEY')}".encode()
    os.environ["HF_HUB_OFFLINE"] = "1"
    server = importlib.import_module("mlx_lm.server")
    handler, provider = server.APIHandler, server.ModelProvider
    parse_request, check_health, load = handler.parse_request, handler.handle_health_check, provider.load
    loaded = threading.Event()

    def reply(request: Any, status: int, body: object) -> None:
        request.send_response(status)
        request.send_header("Content-Type", "application/json")
        request.end_headers()
        request.wfile.write(json.dumps(body).encode())

    def parse_with_key(request: Any) -> bool:
        if not parse_request(request):
            return False
        if not (has_key := hmac.compare_digest(request.headers.get("Authorization", "").encode(), expected)):
            reply(request, 401, {"error": "Invalid API key"})
        return has_key

    def health(request: Any) -> None:
        if loaded.is_set():
            check_health(request)
        else:
            reply(request, 503, {"error": "Loading model"})

    def models(request: Any) -> None:
        model = {"id": name, "object": "model", "owned_by": "mlx", "build": request.system_fingerprint}
        reply(request, 200, {"object": "list", "data": [model]})

    def load_the_one_model(self: Any, *_: object, **__: object) -> Any:
        try:
            model = load(self, "default_model", None, "default_model")
        except Exception:  # The server would stay up, and never answer.
            traceback.print_exc()
            os._exit(1)
        loaded.set()
        return model

    handler.parse_request, handler.handle_health_check, handler.handle_models_request = parse_with_key, health, models
    handler.log_request = lambda *_: None  # Readiness checks would fill the log.
    provider.load = load_the_one_model
    server.main()


if __name__ == "__main__":
    main()
