"""The Kubernetes API client that tests use to set up objects. It shares no code with the collection."""

import json
import ssl
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import urlencode

import urllib3

from . import objects
from .processes import wait_until

_DELETE_BATCH_SIZE = 250


class ApiError(Exception):
    def __init__(self, status, body):
        super().__init__(f"{status}: {body}")
        self.status = status


class AdminClient:
    def __init__(self, server, ca_file, token):
        self._server = server
        self._authorization = {"Authorization": f"Bearer {token}"}
        # From Python 3.13, the default SSL context rejects the test CA, which omits X.509 extensions on purpose.
        ssl_context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        ssl_context.check_hostname = False
        ssl_context.load_verify_locations(ca_file)
        self._pool = urllib3.PoolManager(ssl_context=ssl_context, maxsize=16, retries=False, timeout=60)
        self._api_resources = {}

    def send_request(self, method, path, body=None, content_type="application/json"):
        response = self._pool.request(
            method,
            self._server + path,
            body=None if body is None else json.dumps(body),
            headers={**self._authorization, "Content-Type": content_type},
        )
        if response.status >= 300:
            raise ApiError(response.status, response.data.decode())
        return json.loads(response.data) if response.data.startswith(b"{") else response.data

    def is_available(self, path):
        """Return whether a GET of `path` succeeds."""
        try:
            self.send_request("GET", path)
        except (ApiError, urllib3.exceptions.HTTPError):
            return False
        return True

    def get_collection_path(self, api_version, kind, namespace=None):
        """Return the URL path of a kind's collection, after waiting for the kind to appear in API discovery."""
        root = f"/apis/{api_version}" if "/" in api_version else f"/api/{api_version}"

        def discover_resource():
            entries = self.send_request("GET", root)["resources"] if self.is_available(root) else []
            return next((entry for entry in entries if entry["kind"] == kind and "/" not in entry["name"]), None)

        if (root, kind) not in self._api_resources:
            self._api_resources[root, kind] = wait_until(discover_resource, f"kind {kind} in API discovery")
        resource = self._api_resources[root, kind]
        scope = f"/namespaces/{namespace}" if namespace and resource["namespaced"] else ""
        return f"{root}{scope}/{resource['name']}"

    def get_object_path(self, obj):
        return f"{self._get_parent_path(obj)}/{obj['metadata']['name']}"

    def _get_parent_path(self, obj):
        return self.get_collection_path(obj["apiVersion"], obj["kind"], obj["metadata"].get("namespace"))

    def create_object(self, obj):
        """Create `obj`, then write its `status`, which the API server drops on creation."""
        created = self.send_request("POST", self._get_parent_path(obj), obj)
        if obj.get("status") and not _contains_items(created.get("status"), obj["status"]):
            return self.set_status(created, obj["status"])
        return created

    def is_admitted(self, obj):
        """Return whether a server-side dry run of creating `obj` succeeds."""
        try:
            self.send_request("POST", f"{self._get_parent_path(obj)}?dryRun=All", obj)
        except ApiError:
            return False
        return True

    def create_objects(self, manifests):
        with ThreadPoolExecutor(6) as pool:
            return list(pool.map(self.create_object, manifests))

    def grant_permissions(self, user, namespace, verbs, *resources, **rule_fields):
        """Allow `user` the RBAC `verbs` on `resources` (default: deployments), cluster-wide if `namespace` is None."""
        rule = {"apiGroups": ["*"], "resources": resources or ["deployments"], "verbs": verbs, **rule_fields}
        self.create_objects(objects.build_role_and_binding(user, [rule], namespace))

    def get_object(self, obj):
        return self.send_request("GET", self.get_object_path(obj))

    def list_objects(self, api_version, kind, namespace=None, **query):
        path = self.get_collection_path(api_version, kind, namespace)
        items = self.send_request("GET", f"{path}?{urlencode(query)}")["items"]
        return [{"apiVersion": api_version, "kind": kind, **item} for item in items]

    def patch_object(self, obj, patch, subresource=""):
        path = self.get_object_path(obj) + subresource
        return self.send_request("PATCH", path, patch, "application/merge-patch+json")

    def set_status(self, obj, status):
        return self.patch_object(obj, {"status": status}, "/status")

    def delete_object(self, obj, grace_period_seconds=0, **delete_options):
        options = {"gracePeriodSeconds": grace_period_seconds, "propagationPolicy": "Background", **delete_options}
        return self.send_request("DELETE", self.get_object_path(obj), options)

    def delete_collection(self, api_version, kind, namespace=None):
        """Delete all objects of a kind in batches, because the API server times out a request after 60 s."""
        path = self.get_collection_path(api_version, kind, namespace)
        query = f"gracePeriodSeconds=0&propagationPolicy=Background&limit={_DELETE_BATCH_SIZE}"
        while len(self.send_request("DELETE", f"{path}?{query}")["items"]) == _DELETE_BATCH_SIZE:
            pass

    def watch_collection(self, path, timeout):
        """Yield (event type, object): ADDED for each existing object, then the watch events for `timeout` seconds."""
        object_list = self.send_request("GET", path)
        yield from (("ADDED", item) for item in object_list["items"])
        resource_version = object_list["metadata"]["resourceVersion"]
        query = urlencode({"watch": 1, "resourceVersion": resource_version, "timeoutSeconds": timeout})
        url = f"{self._server}{path}?{query}"
        for line in self._pool.request("GET", url, headers=self._authorization, preload_content=False):
            event = json.loads(line)
            if event.get("type", "ERROR") != "ERROR":
                yield event["type"], event["object"]


def _contains_items(actual, expected):
    return isinstance(actual, dict) and all(actual.get(key) == value for key, value in expected.items())
