"""Builders of workloads for the real nodes."""

from tests.cluster import objects

from .artifacts import BUSYBOX_IMAGE, PYTHON_IMAGE

# An admission webhook that allows every request. It serves TLS only if the variable PEM holds a certificate.
_WEBHOOK_SCRIPT = """
import http.server, json, os, ssl
class Handler(http.server.BaseHTTPRequestHandler):
    def do_POST(self):
        review = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        review["response"] = {"uid": review.pop("request")["uid"], "allowed": True}
        body = json.dumps(review).encode()
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", len(body))
        self.end_headers()
        self.wfile.write(body)
server = http.server.ThreadingHTTPServer(("", 8443), Handler)
if os.environ.get("PEM"):
    open("/pem", "w").write(os.environ["PEM"])
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain("/pem")
    server.socket = context.wrap_socket(server.socket, server_side=True)
server.serve_forever()
"""


def build_deployment(name, namespace, script, node=None, container=None, **spec):
    app = {"name": "app", "image": BUSYBOX_IMAGE, "command": ["sh", "-c", script], **(container or {})}
    pod_spec = {"containers": [app], "terminationGracePeriodSeconds": 0, "nodeName": node}
    return objects.build_workload("Deployment", name, namespace, pod_spec=pod_spec, **spec)


def build_webhook_server(namespace, pem=""):
    container = {
        "image": PYTHON_IMAGE,
        "command": ["python3.9", "-c", _WEBHOOK_SCRIPT],
        "env": [{"name": "PEM", "value": pem}],
        "readinessProbe": {"tcpSocket": {"port": 8443}, "periodSeconds": 1},
    }
    ports = [{"port": 443, "targetPort": 8443}]
    service = objects.build_service("hook", namespace, selector={"app": "hook"}, ports=ports)
    return build_deployment("hook", namespace, "", container=container), service


def issue_webhook_pem(authority, namespace):
    pair = authority.issue_server_certificate(names=[f"hook.{namespace}.svc"], addresses=[])
    return (pair.certificate + pair.key).decode()
