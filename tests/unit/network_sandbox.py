"""PID 1 of the namespaces of test_network_scripts.py: serves DNS and faulty HTTP on loopback, and runs the scripts."""

import json
import socket
import struct
import subprocess
import sys
import threading
import time
from pathlib import Path

API_NAME = "kubernetes.default.svc.corp.test"
HEALTHY_ZONE = {API_NAME: "127.0.0.1", "example.test": "127.0.0.2"}
# By address, the A records of each DNS server. None never responds.
DNS_SERVERS = {
    ("127.0.0.53", 53): HEALTHY_ZONE,
    ("::1", 5353): HEALTHY_ZONE,
    ("127.0.0.1", 5354): {},
    ("127.0.0.1", 5355): {API_NAME: "127.0.0.10"},
    ("127.0.0.1", 5356): None,
}
DROP_CAPABILITIES = ["/usr/bin/setpriv", "--bounding-set=-all", "--inh-caps=-all", "--no-new-privs"]


def build_dns_response(query, zone):
    labels, offset = [], 12
    while length := query[offset]:
        labels.append(query[offset + 1 : offset + 1 + length].decode())
        offset += length + 1
    address, is_a_query = zone.get(".".join(labels)), query[offset + 1 : offset + 3] == b"\0\1"
    answer = struct.pack("!HHHIH4s", 0xC00C, 1, 1, 30, 4, socket.inet_aton(address)) if address and is_a_query else b""
    header = struct.pack("!HHHHH", 0x8180 if address else 0x8183, 1, bool(answer), 0, 0)
    return query[:2] + header + query[12 : offset + 5] + answer


def serve_dns(listener, zone):
    while True:
        query, peer = listener.recvfrom(512)
        if zone is not None:
            listener.sendto(build_dns_response(query, zone), peer)


def serve_only_small_responses(listener):
    """Behave as a server behind a path that drops large packets."""
    stalled_connections = []
    while True:
        connection, _peer = listener.accept()
        if b"/large" in connection.recv(4096):
            connection.sendall(b"HTTP/1.1 200 OK\r\nContent-Length: 65536\r\n\r\n")
            stalled_connections.append(connection)
        else:
            connection.sendall(b"HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nok")
            connection.close()


def wait_for_server():
    while True:
        with socket.socket() as connection:
            if not connection.connect_ex(("127.0.0.1", 8080)):
                return
        time.sleep(0.05)


def main():
    parameters = json.loads(sys.argv[1])
    env = parameters["env"]
    subprocess.run(["ip", "link", "set", "lo", "up"], env=env, check=True)
    subprocess.run(["mount", "-o", "bind", Path("resolv.conf").resolve(), "/etc/resolv.conf"], env=env, check=True)
    for address, zone in DNS_SERVERS.items():
        listener = socket.socket(socket.AF_INET6 if ":" in address[0] else socket.AF_INET, socket.SOCK_DGRAM)
        listener.bind(address)
        threading.Thread(target=serve_dns, args=(listener, zone), daemon=True).start()
    stalling_listener = socket.create_server(("127.0.0.1", 8081))
    threading.Thread(target=serve_only_small_responses, args=(stalling_listener,), daemon=True).start()
    # This port accepts connections and never responds.
    with socket.create_server(("127.0.0.1", 8082)):
        server = subprocess.Popen([*DROP_CAPABILITIES, *parameters["server"]], env=env)
        wait_for_server()
        subprocess.run([*DROP_CAPABILITIES, *parameters["client"]], env=env, check=True)
    server.terminate()
    sys.exit(server.wait())


if __name__ == "__main__":
    main()
