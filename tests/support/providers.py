"""One reply, as each protocol streams it, and a server that speaks all three.

tests/models/test_protocols.py has the official SDKs judge both these streams and Carnet's requests.
"""

import json
from dataclasses import dataclass

from support.model_server import DONE, ModelServer, Script, event

APIS = ("chat", "responses", "messages")
SIGNATURE = "c2lnbmVk"
INPUT, CACHED, OUTPUT, REASONING = 30, 20, 12, 5


@dataclass
class Said:
    text: str = ""
    thinking: str = ""
    calls: tuple = ()
    """Each is a tool's name and its arguments."""
    refusal: str = ""
    ending: str = "stop"
    """Or `length`, or `filter`."""

    def stream(self, api):
        return list({"chat": _chat, "responses": _responses, "messages": _messages}[api](self))


def refused(status, message, headers=None, **fields):
    body = json.dumps({"error": {"message": message, **fields}}).encode()
    return Script([body], status, "application/json", headers or {})


def api_of(request):
    return {"completions": "chat"}.get(last := request.path.rpartition("/")[2], last)


class Provider(ModelServer):
    """Answers in the protocol that it is asked in. `rule` may give a Script instead, to refuse a request."""

    def __init__(self, models=("mock-model",)):
        super().__init__(models)
        self.to_say = []
        self.rule = lambda request: None
        self.respond = lambda request: self.rule(request) or Script(self._next().stream(api_of(request)))

    def say(self, *arguments, **fields):
        self.to_say.append(Said(*arguments, **fields))

    def _next(self):
        return self.to_say.pop(0) if self.to_say else Said("An answer.")


def _halves(text):
    return filter(None, [text[: len(text) // 2], text[len(text) // 2 :]])


def _named(kind, **fields):
    return f"event: {kind}\n".encode() + event({"type": kind, **fields})


def _chat(said):
    head = {"id": "chatcmpl-1", "object": "chat.completion.chunk", "created": 1, "model": "served"}

    def chunk(finish_reason=None, **delta):
        return event(head | {"choices": [{"index": 0, "delta": delta, "finish_reason": finish_reason}]})

    yield chunk(role="assistant")
    for name, text in [("reasoning_content", said.thinking), ("content", said.text), ("refusal", said.refusal)]:
        yield from (chunk(**{name: half}) for half in _halves(text))
    for index, (name, arguments) in enumerate(said.calls):
        opening = {"id": f"call_{index}", "type": "function", "function": {"name": name, "arguments": ""}}
        yield chunk(tool_calls=[{"index": index, **opening}])
        for half in _halves(json.dumps(arguments)):
            yield chunk(tool_calls=[{"index": index, "function": {"arguments": half}}])
    yield chunk({"stop": "tool_calls" if said.calls else "stop", "filter": "content_filter"}.get(said.ending, "length"))
    usage = {"prompt_tokens": INPUT, "completion_tokens": OUTPUT, "total_tokens": INPUT + OUTPUT}
    usage["prompt_tokens_details"] = {"cached_tokens": CACHED}
    usage["completion_tokens_details"] = {"reasoning_tokens": REASONING}
    yield event(head | {"choices": [], "usage": usage})
    yield DONE


def _responses(said):
    for number, (kind, fields) in enumerate(_response_events(said)):
        yield _named(f"response.{kind}", sequence_number=number, **fields)


def _response_events(said):
    head = {"id": "resp_1", "object": "response", "created_at": 1, "model": "served", "output": []}
    head |= {"parallel_tool_calls": True, "tool_choice": "auto", "tools": []}
    yield "created", {"response": head | {"status": "in_progress"}}
    items = list(_response_items(said))
    for index, (empty, events, whole) in enumerate(items):
        yield "output_item.added", {"output_index": index, "item": empty}
        yield from ((kind, fields | {"output_index": index, "item_id": whole["id"]}) for kind, fields in events)
        yield "output_item.done", {"output_index": index, "item": whole}
    usage = {"input_tokens": INPUT, "output_tokens": OUTPUT, "total_tokens": INPUT + OUTPUT}
    usage["input_tokens_details"] = {"cached_tokens": CACHED, "cache_write_tokens": 0}
    usage["output_tokens_details"] = {"reasoning_tokens": REASONING}
    reason = {"length": "max_output_tokens", "filter": "content_filter"}.get(said.ending)
    status = "incomplete" if reason else "completed"
    end = {"status": status, "incomplete_details": reason and {"reason": reason}, "usage": usage}
    yield status, {"response": head | end | {"output": [whole for *_, whole in items]}}


def _response_items(said):
    if said.thinking:
        empty, part = {"type": "reasoning", "id": "rs_1", "summary": []}, {"type": "summary_text", "text": ""}
        events = [("reasoning_summary_part.added", {"summary_index": 0, "part": part})]
        events += [("reasoning_summary_text.delta", {"summary_index": 0, "delta": h}) for h in _halves(said.thinking)]
        yield empty, events, empty | {"summary": [part | {"text": said.thinking}], "encrypted_content": SIGNATURE}
    if text := said.text or said.refusal:
        empty = {"type": "message", "id": "msg_1", "role": "assistant", "status": "in_progress", "content": []}
        kind, field = ("output_text", "text") if said.text else ("refusal", "refusal")
        part = {"type": kind, field: "", "annotations": []}
        events = [("content_part.added", {"content_index": 0, "part": part})]
        events += [(f"{kind}.delta", {"content_index": 0, "delta": half, "logprobs": []}) for half in _halves(text)]
        yield empty, events, empty | {"status": "completed", "content": [part | {field: text}]}
    for index, (name, arguments) in enumerate(said.calls):
        call = {"type": "function_call", "id": f"fc_{index}", "call_id": f"call_{index}", "name": name}
        events = [("function_call_arguments.delta", {"delta": half}) for half in _halves(json.dumps(arguments))]
        yield call | {"arguments": ""}, events, call | {"arguments": json.dumps(arguments)}


def _messages(said):
    usage = {"input_tokens": INPUT - CACHED, "cache_read_input_tokens": CACHED, "output_tokens": 1}
    head = {"id": "msg_1", "type": "message", "role": "assistant", "model": "served", "content": [], "usage": usage}
    yield _named("message_start", message=head)
    yield _named("ping")
    for index, (block, deltas) in enumerate(_message_blocks(said)):
        yield _named("content_block_start", index=index, content_block=block)
        yield from (_named("content_block_delta", index=index, delta=delta) for delta in deltas)
        yield _named("content_block_stop", index=index)
    reason = {"stop": "tool_use" if said.calls else "end_turn", "length": "max_tokens"}.get(said.ending, "refusal")
    usage = {"output_tokens": OUTPUT, "output_tokens_details": {"thinking_tokens": REASONING}}
    yield _named("message_delta", delta={"stop_reason": reason}, usage=usage)
    yield _named("message_stop")


def _message_blocks(said):
    if said.thinking:
        deltas = [{"type": "thinking_delta", "thinking": half} for half in _halves(said.thinking)]
        signed = {"type": "signature_delta", "signature": SIGNATURE}
        yield {"type": "thinking", "thinking": "", "signature": ""}, [*deltas, signed]
    if text := said.text or said.refusal:
        yield {"type": "text", "text": ""}, [{"type": "text_delta", "text": half} for half in _halves(text)]
    for index, (name, arguments) in enumerate(said.calls):
        deltas = [{"type": "input_json_delta", "partial_json": half} for half in _halves(json.dumps(arguments))]
        yield {"type": "tool_use", "id": f"call_{index}", "name": name, "input": {}}, deltas if arguments else []
