"""A model on loopback that follows a script, in the protocols of Codex, Gemini CLI and opencode.

A script is a generator. It yields a `Call` of a tool, and is sent the text that the host added to the conversation in
return. A request belongs to the script whose prompt it holds as a user's message.
"""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import count
from typing import NamedTuple

from carnet.base.model import strings_in

SUMMARY = "<state_snapshot>The analysis is under way.</state_snapshot>"


class Call(NamedTuple):
    name: str
    arguments: dict
    namespace: str | None = None
    tokens: int = 100
    """What the model says that the conversation has cost. Enough of them make the host compact it."""


class ScriptedModel(ThreadingHTTPServer):
    def __init__(self, script, delegated):
        """`delegated` has a script for each prompt that the main one hands to a subagent."""
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.errors, self.finished = [], set()
        self._scripts, self._seen, self._ids = {"": script, **delegated}, {}, count()

    def __enter__(self):
        threading.Thread(target=self.serve_forever, daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def next_call(self, request):
        """None when it has only words: at a script's end, and for a title or a summary, which offer no tools."""
        if not any(tool.get("functionDeclarations", True) for tool in request.get("tools") or ()):
            return None
        messages = request.get("input") or request.get("messages") or request["contents"]
        said = "\n".join(strings_in([one for one in messages if _is_said_to_it(one)]))
        prompt = max((prompt for prompt in self._scripts if prompt in said), key=len)
        whole = [request.get("instructions"), request.get("systemInstruction"), *messages]
        before, self._seen[prompt] = self._seen.get(prompt), whole
        script = self._scripts[prompt]
        try:
            if before is None:
                next(script)
            return script.send("\n".join(strings_in([one for one in whole if one not in (before or ())])))
        except StopIteration:
            self.finished.add(prompt)
        except Exception as error:
            self.errors.append(error)
        return None

    def events(self, path, request):
        call, id = self.next_call(request), f"call_{next(self._ids)}"
        return (_responses if "responses" in path else _chat if "chat/" in path else _gemini)(call, id)


def _is_said_to_it(message):
    is_a_result = any("functionResponse" in part for part in message.get("parts", ()))
    return message.get("type") == "agent_message" or (message.get("role") == "user" and not is_a_result)


def _responses(call, id):
    item = {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": SUMMARY}]}
    if call:
        item = {"type": "function_call", "call_id": id, "name": call.name, "arguments": json.dumps(call.arguments)}
        item |= {"namespace": call.namespace} if call.namespace else {}
    tokens = call.tokens if call else 100
    usage = {"input_tokens": tokens, "output_tokens": 0, "total_tokens": tokens}
    return [
        {"type": "response.created", "response": {"id": id}},
        {"type": "response.output_item.done", "item": item},
        {"type": "response.completed", "response": {"id": id, "usage": usage}},
    ]


def _chat(call, id):
    delta = {"role": "assistant", "content": SUMMARY}
    if call:
        function = {"name": call.name, "arguments": json.dumps(call.arguments)}
        delta = {"role": "assistant", "tool_calls": [{"index": 0, "id": id, "type": "function", "function": function}]}
    tokens = call.tokens if call else 100
    usage = {"prompt_tokens": tokens, "completion_tokens": 0, "total_tokens": tokens}
    end = {"index": 0, "delta": {}, "finish_reason": "tool_calls" if call else "stop"}
    return [{"id": id, "choices": [{"index": 0, "delta": delta}]}, {"id": id, "choices": [end], "usage": usage}]


def _gemini(call, id):
    part = {"functionCall": {"name": call.name, "args": call.arguments}} if call else {"text": SUMMARY}
    tokens = call.tokens if call else 100
    usage = {"promptTokenCount": tokens, "totalTokenCount": tokens}
    return [
        {
            "candidates": [{"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}],
            "usageMetadata": usage,
        }
    ]


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        events = [{"totalTokens": 100}] if "countTokens" in self.path else self.server.events(self.path, request)
        is_streamed = request.get("stream") or "alt=sse" in self.path
        body = "".join(f"data: {json.dumps(event)}\n\n" for event in events) if is_streamed else json.dumps(events[0])
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream" if is_streamed else "application/json")
        self.end_headers()
        self.wfile.write(body.encode())

    def log_message(self, *_):
        pass
