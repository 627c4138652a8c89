"""An HTTP CONNECT proxy that requires Basic authentication, and connects only to loopback."""

import base64
import select
import socket
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class _Handler(BaseHTTPRequestHandler):
    def log_message(self, *_arguments):
        pass

    def do_CONNECT(self):
        if self.headers["Proxy-Authorization"] != self.server.authorization:
            self.send_error(407)
            return
        self.server.targets.append(self.path)
        with socket.create_connection(("127.0.0.1", int(self.path.rpartition(":")[2]))) as upstream, suppress(OSError):
            self.send_response(200)
            self.end_headers()
            peers = {self.connection: upstream, upstream: self.connection}
            while data := (source := select.select(list(peers), [], [])[0][0]).recv(1 << 16):
                peers[source].sendall(data)


class ConnectProxy(ThreadingHTTPServer):
    def __init__(self, credentials):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.authorization = f"Basic {base64.b64encode(credentials.encode()).decode()}"
        self.address = f"127.0.0.1:{self.server_port}"
        self.targets = []
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()

    def __exit__(self, *_exc_info):
        self.shutdown()
        self.server_close()
