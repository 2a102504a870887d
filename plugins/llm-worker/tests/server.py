"""An OpenAI-compatible endpoint on loopback, whose replies a test sets."""

import json
import threading
import time
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


def completion(text, **usage):
    body = {"choices": [{"message": {"role": "assistant", "content": text}}]}
    return 200, body | ({"usage": usage} if usage else {}), {}


class ChatServer(ThreadingHTTPServer):
    """reply(prompt) gives the status, the body and any headers."""

    def __init__(self, reply, port=0):
        super().__init__(("127.0.0.1", port), _Handler)
        self.reply, self.requests = reply, []
        self.url = f"http://127.0.0.1:{self.server_port}/v1"

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()
        return self

    def __exit__(self, *exception):
        self.shutdown()
        self.server_close()

    @property
    def prompts(self):
        return [body["messages"][-1]["content"] for _, body, _ in self.requests]


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.requests.append((time.time(), body, self.headers))
        status, reply, headers = 404, {"error": "no such route"}, {}
        if self.path == "/v1/chat/completions":
            status, reply, headers = self.server.reply(body["messages"][-1]["content"])
        encoded = json.dumps(reply).encode()
        with suppress(ConnectionError):
            self.send_response(status)
            for name, value in {**headers, "Content-Length": len(encoded)}.items():
                self.send_header(name, str(value))
            self.end_headers()
            self.wfile.write(encoded)

    def log_message(self, *arguments):
        pass
