"""A TCP relay on loopback that can close its connections, or stop forwarding data while they stay open."""

import socket
import threading
from contextlib import suppress


class TcpRelay:
    def __init__(self, upstream_port):
        self._upstream = "127.0.0.1", upstream_port
        self._listener = socket.create_server(("127.0.0.1", 0))
        self._sockets = [self._listener]
        self._is_frozen = False
        self.port = self._listener.getsockname()[1]

    def _accept_connections(self):
        with suppress(OSError):
            while True:
                socket_pair = self._listener.accept()[0], socket.create_connection(self._upstream)
                self._sockets += socket_pair
                for direction in (socket_pair, socket_pair[::-1]):
                    threading.Thread(target=self._forward_bytes, args=direction, daemon=True).start()

    def _forward_bytes(self, source, destination):
        with suppress(OSError):
            while (chunk := source.recv(1 << 16)) and not self._is_frozen:
                destination.sendall(chunk)
            if not self._is_frozen:
                destination.shutdown(socket.SHUT_WR)

    def freeze_connections(self):
        self._is_frozen = True

    @staticmethod
    def _close_sockets(sockets):
        for open_socket in sockets:
            with suppress(OSError), open_socket:
                open_socket.shutdown(socket.SHUT_RDWR)

    def drop_connections(self):
        """Close the open connections, and keep accepting others."""
        self._close_sockets(self._sockets[1:])

    def close_connections(self):
        self._close_sockets(self._sockets)

    def __enter__(self):
        threading.Thread(target=self._accept_connections, daemon=True).start()
        return self

    def __exit__(self, *_exc_info):
        self.close_connections()
