"""A stand-in for a model's API that plays a script: one tool call a turn, then "done"."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from uuid import uuid4

PORT = 8642
URL = f"http://127.0.0.1:{PORT}"
LAST_WORD = "The script is over."


class ModelApi:
    """Each step is `(tool, arguments)`, or a function of the results so far that gives one, or None."""

    def __init__(self, listener, steps):
        self.steps = list(steps)
        self._calls = {}
        # What the model was told of each tool call, in order.
        self.results = []
        self.tools = []
        self._server = ThreadingHTTPServer(listener.getsockname(), _Handler, bind_and_activate=False)
        self._server.socket.close()
        self._server.socket = listener
        self._server.api = self
        threading.Thread(target=self._server.serve_forever, args=(0.05,), daemon=True).start()

    def close(self):
        self._server.shutdown()
        self._server.server_close()

    def next_call(self, tools, results):
        """The tool call that follows `results`. A request without tools is the client's own small talk."""
        if not tools:
            return None
        self.tools, self.results = tools, results
        if len(results) >= len(self.steps):
            return None
        turn = len(results)
        if turn not in self._calls:
            step = self.steps[turn]
            self._calls[turn] = step(results) if callable(step) else step
        return self._calls[turn] and (f"call_{turn}", *self._calls[turn])


def _text(content):
    return content if isinstance(content, str) else "".join(part.get("text", "") for part in content)


def _anthropic(api, request):
    blocks = [b for m in request["messages"] if isinstance(m["content"], list) for b in m["content"]]
    results = [_text(block.get("content", "")) for block in blocks if block["type"] == "tool_result"]
    call = api.next_call([tool["name"] for tool in request.get("tools", [])], results)
    if call:
        block = {"type": "tool_use", "id": call[0], "name": call[1], "input": {}}
        delta = {"type": "input_json_delta", "partial_json": json.dumps(call[2])}
    else:
        block, delta = {"type": "text", "text": ""}, {"type": "text_delta", "text": LAST_WORD}
    usage = {"input_tokens": 1, "output_tokens": 1}
    message = {"id": f"msg_{uuid4().hex}", "type": "message", "role": "assistant", "content": []}
    return [
        {"type": "message_start", "message": message | {"model": request["model"], "usage": usage}},
        {"type": "content_block_start", "index": 0, "content_block": block},
        {"type": "content_block_delta", "index": 0, "delta": delta},
        {"type": "content_block_stop", "index": 0},
        {
            "type": "message_delta",
            "delta": {"stop_reason": "tool_use" if call else "end_turn"},
            "usage": usage,
        },
        {"type": "message_stop"},
    ]


def _openai(api, request):
    results = [_text(item["output"]) for item in request["input"] if item.get("type", "").endswith("_output")]
    call = api.next_call([tool.get("name", tool["type"]) for tool in request.get("tools", [])], results)
    if not call:
        item = {
            "type": "message",
            "role": "assistant",
            "content": [{"type": "output_text", "text": LAST_WORD}],
        }
    elif isinstance(call[2], str):
        item = {"type": "custom_tool_call", "call_id": call[0], "name": call[1], "input": call[2]}
    else:
        item = {
            "type": "function_call",
            "call_id": call[0],
            "name": call[1],
            "arguments": json.dumps(call[2]),
        }
    response = {"id": f"resp_{len(results)}"}
    return [
        {"type": "response.created", "response": response},
        {"type": "response.output_item.done", "item": item},
        {"type": "response.completed", "response": response | {"output": [item]}},
    ]


def _gemini(api, request):
    parts = [part for content in request["contents"] for part in content["parts"]]
    replies = [part["functionResponse"]["response"] for part in parts if "functionResponse" in part]
    tools = [tool["name"] for group in request.get("tools", []) for tool in group["functionDeclarations"]]
    call = api.next_call(tools, ["\n".join(map(str, reply.values())) for reply in replies])
    part = {"functionCall": {"name": call[1], "args": call[2]}} if call else {"text": LAST_WORD}
    return [{"candidates": [{"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}]}]


_DIALECTS = {"/messages": _anthropic, "/responses": _openai, ":streamGenerateContent": _gemini}


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        path = self.path.partition("?")[0]
        dialect = next((speak for end, speak in _DIALECTS.items() if path.endswith(end)), None)
        if dialect is None:
            self.send_error(404)
            return
        events = dialect(self.server.api, json.loads(body))
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.end_headers()
        for event in events:
            name = f"event: {event['type']}\n" if "type" in event else ""
            self.wfile.write(f"{name}data: {json.dumps(event)}\n\n".encode())

    def log_message(self, *_):
        pass
