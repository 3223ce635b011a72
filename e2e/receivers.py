"""Real HTTP and SMTP servers on loopback, for notices to arrive at."""

import email
import email.policy
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from aiosmtpd.controller import Controller

from iostrata_server.cli.local.children import free_port

SECRET = "s3cret-word"


class _Receiver:
    """`mood` is "accept", "refuse" or "hang". `received` has the title and body of each that it accepted.

    It answers `delay_s` after it has accepted one.
    """

    def __init__(self):
        self.mood, self.received, self.attempts = "accept", [], 0
        self.delay_s = 0
        self.port, self._closing = free_port(), threading.Event()

    def _accepts(self, title, body):
        mood = self.mood
        self.attempts += 1
        while mood == self.mood == "hang" and not self._closing.wait(0.1):
            pass
        if mood == "accept":
            self.received.append((title, body))
            self._closing.wait(self.delay_s)
        return mood == "accept"


class Webhook(_Receiver):
    def __enter__(self):
        accepts, self.paths = self._accepts, []
        paths = self.paths

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                paths.append(self.path)
                notice = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
                self.send_response(200 if accepts(notice["title"], notice["message"]) else 503)
                self.end_headers()

            def log_message(self, *_):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", self.port), Handler)
        self._server.handle_error = lambda *_: None  # a sender that gave up has closed its end
        threading.Thread(target=self._server.serve_forever, daemon=True).start()
        self.url = f"json://127.0.0.1:{self.port}/{SECRET}?rto=2"
        return self

    def __exit__(self, *_):
        self._closing.set()
        self._server.shutdown()
        self._server.server_close()


class Mailbox(_Receiver):
    def __enter__(self):
        self._controller = Controller(self, hostname="127.0.0.1", port=self.port, server_hostname="localhost")
        self._controller.start()
        self.url = f"mailto://127.0.0.1:{self.port}?from=iostrata@example.org&to=team@example.org&mode=insecure&cto=2"
        return self

    async def handle_DATA(self, server, _session, envelope):
        mail = email.message_from_bytes(envelope.content, policy=email.policy.default)
        body = mail.get_body(("plain",)).get_content()
        is_accepted = await server.loop.run_in_executor(None, self._accepts, mail["Subject"], body)
        return "250 OK" if is_accepted else "451 Try again later"

    def __exit__(self, *_):
        self._closing.set()
        self._controller.stop()
