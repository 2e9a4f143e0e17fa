"""A stand-in for a vLLM server on loopback, which misbehaves on demand.

Its behaviour follows vLLM 0.33's: a word is a token, a prompt over the limit gets a 400, and a prompt
that leaves too little room gets a reply that is cut short with no error.
"""

import json
import threading
import time
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

MODEL = "double"
PROBES = ("Some notes on", "It will be about")


def completion(content, finish_reason="stop"):
    choice = {
        "index": 0,
        "message": {"role": "assistant", "content": content},
        "finish_reason": finish_reason,
    }
    return 200, {"choices": [choice], "usage": {"prompt_tokens": 100, "completion_tokens": 20}}


def tokens(messages):
    return sum(len(message["content"].split()) for message in messages)


def text_of(request):
    return json.loads(request["messages"][-1]["content"].removeprefix("Text: "))


def honest(request):
    """Name the first class that the text mentions, or estimate 3."""
    properties = request["response_format"]["json_schema"]["schema"]["properties"]
    if "estimate" in properties:
        return completion(json.dumps({"estimate": 3, "explanation": "It was active lately."}))
    classes = properties["label"]["enum"]
    label = next((name for name in classes if name in text_of(request)), classes[0])
    return completion(json.dumps({"label": label, "explanation": f"It is about {label}."}))


class Double(ThreadingHTTPServer):
    request_queue_size = 64

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.models = 200, {"data": [{"id": MODEL, "max_model_len": 1024}]}
        self.limit, self.key, self.delay, self.reply = 1024, None, 0, honest
        self.requests, self.keys_seen, self.headers_seen = [], set(), set()
        self.lock, self.in_flight, self.most_in_flight = threading.Lock(), 0, 0

    @property
    def texts(self):
        """The nodes' texts, which leaves out the made-up one of a probe."""
        return [text for text in map(text_of, self.requests) if not text.startswith(PROBES)]

    def chat(self, request):
        with self.lock:
            self.requests.append(request)
            self.in_flight += 1
            self.most_in_flight = max(self.most_in_flight, self.in_flight)
        time.sleep(self.delay)
        with self.lock:
            self.in_flight -= 1
        if (used := tokens(request["messages"])) > self.limit:
            return 400, {
                "error": {"message": f"The maximum context length is {self.limit} tokens.", "code": 400}
            }
        if used + 20 > self.limit:
            return completion('{"lab', "length")
        return self.reply(request)


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.send(*(self.refusal() or (self.server.models if self.path == "/v1/models" else (404, {}))))

    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if self.path == "/tokenize":
            return self.send(200, {"count": tokens(request["messages"])})
        return self.send(*(self.refusal() or self.server.chat(request)))

    def refusal(self):
        self.server.headers_seen |= {name.lower() for name in self.headers}
        self.server.keys_seen.add(key := self.headers["Authorization"].removeprefix("Bearer "))
        return (401, {"error": "Unauthorized"}) if self.server.key not in (None, key) else None

    def send(self, status, body):
        payload = body if isinstance(body, bytes) else json.dumps(body).encode()
        with suppress(ConnectionError):  # The client may have timed out, or been killed.
            self.send_response(status)
            self.send_header("Content-Type", "application/json")
            self.send_header("Content-Length", str(len(payload)))
            self.send_header("Retry-After-Ms", "1")
            self.end_headers()
            self.wfile.write(payload)

    def log_message(self, *arguments):
        pass


@contextmanager
def serving():
    with Double() as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()
