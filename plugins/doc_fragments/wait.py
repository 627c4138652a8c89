from __future__ import annotations


class ModuleDocFragment:
    DOCUMENTATION = r"""
options:
  kubeconfig:
    description:
      - The path of a kubeconfig, or its content as a dict. If the file is missing, empty or partly written, the task
        waits for it and never falls back to another cluster.
      - Defaults to E(K8S_AUTH_KUBECONFIG), then E(KUBECONFIG), C(~/.kube/config) and the in-cluster service account.
    type: raw
  context:
    description: The kubeconfig context. Defaults to E(K8S_AUTH_CONTEXT), then the current context.
    type: str
  host:
    description:
      - The URL of the API server. Defaults to E(K8S_AUTH_HOST).
      - With O(kubeconfig) or O(context), it overrides only the server address. Without them, no kubeconfig is read.
    type: str
  api_key:
    description: A bearer token that overrides the kubeconfig's credentials. Defaults to E(K8S_AUTH_API_KEY).
    type: str
  ca_cert:
    description: The path of the API server's CA certificate. Defaults to E(K8S_AUTH_SSL_CA_CERT).
    type: path
    aliases: [ssl_ca_cert]
  client_cert:
    description:
      - The path of a client certificate that overrides the kubeconfig's credentials. Defaults to E(K8S_AUTH_CERT_FILE).
    type: path
    aliases: [cert_file]
  client_key:
    description: The path of the private key of O(client_cert). Defaults to E(K8S_AUTH_KEY_FILE).
    type: path
    aliases: [key_file]
  validate_certs:
    description:
      - Whether to verify the API server's certificate. Overrides the kubeconfig. Defaults to E(K8S_AUTH_VERIFY_SSL).
    type: bool
    aliases: [verify_ssl]
  tls_server_name:
    description:
      - The name to expect in the API server's certificate, like C(tls-server-name) in a kubeconfig. Defaults to
        E(K8S_AUTH_TLS_SERVER_NAME).
    type: str
  proxy:
    description: The URL of an HTTP proxy. Overrides C(proxy-url) and E(HTTPS_PROXY). Defaults to E(K8S_AUTH_PROXY).
    type: str
  no_proxy:
    description: Comma-separated hosts, domains and networks that bypass the proxy. Defaults to E(K8S_AUTH_NO_PROXY).
    type: str
  impersonate_user:
    description: The user to impersonate. Defaults to E(K8S_AUTH_IMPERSONATE_USER).
    type: str
  impersonate_groups:
    description: The groups to impersonate. Defaults to E(K8S_AUTH_IMPERSONATE_GROUPS).
    type: list
    elements: str
  kubectl:
    description:
      - A kubectl command to use as the transport instead of HTTPS, such as V(docker exec -i NAME kubectl), as a string
        or a list of arguments. It runs without a shell.
      - Cannot be combined with O(api_key) or a dict for O(kubeconfig), which would appear in the process list, or with
        O(proxy) or O(no_proxy).
    type: raw
  timeout:
    description:
      - How long to wait, as seconds or a duration such as V(90s) or V(1h30m). The task ends at most 2 seconds later.
      - V(0) runs a single check, which may take up to 30 seconds, and ignores O(stable_for).
    type: raw
    default: 10m
    aliases: [wait_timeout]
  stable_for:
    description: How long all conditions must hold continuously. An API outage restarts this period.
    type: raw
    default: 0
  fail_fast:
    description: Whether to fail immediately when a required object is in the unrecoverable state C(failed).
    type: bool
    default: true
  stuck_timeout:
    description:
      - End the wait when a required object, or one of its pods, has been C(stuck) (for example in C(CrashLoopBackOff)
        or C(ImagePullBackOff)) for this long.
    type: raw
  on_timeout:
    description:
      - What happens when O(timeout) or O(stuck_timeout) expires. V(warn) returns C(ready=false) with a warning.
    type: str
    choices: [fail, warn]
    default: fail
  poll_interval:
    description: How often to poll objects that cannot be watched.
    type: raw
    default: 2s
  min_uptime:
    description:
      - How long a container with no readiness probe must have run before its pod counts as ready.
      - V(0) also disables the crash-loop check, under which a container that has just restarted must run longer than
        its previous run.
    type: raw
    default: 5s
  ignore:
    description:
      - Objects to exclude, each as C(kind/namespace/name), or C(kind/name) for a cluster-scoped kind. Each segment can
        contain the wildcards C(*) and C(?). C(node/NAME) also excludes the DaemonSet and static pods on that node.
    type: raw
  log_lines:
    description:
      - How many of a crashed container's last log lines to include in the diagnosis, up to 200. Ignored with C(no_log).
    type: int
    default: 0
  progress:
    description:
      - Whether to print progress, and the diagnosis of a failure, on stderr.
      - Defaults to E(KUBEREADY_PROGRESS) on the controller, or true if that is unset.
    type: bool
  label:
    description: A prefix for each progress line. If it is set, a task that succeeds immediately also prints a line.
    type: str
  timeout_from:
    description:
      - The start time of O(timeout), as a Unix timestamp on the controller's clock, so that several tasks can share one
        deadline. A task that starts after the deadline still gets one second for a single check.
    type: float
attributes:
  check_mode:
    description: Can run in check mode.
    support: full
    details: Runs a single check, and returns C(ready=false) instead of failing if the conditions are not met.
  diff_mode:
    description: Can show what has changed.
    support: N/A
    details: The task never reports a change.
  action_group:
    description: Takes defaults from C(group/kubeready.core.wait) in C(module_defaults).
    support: full
    membership: [kubeready.core.wait]
requirements:
  - Python >= 3.9
  - kubernetes >= 26.1, only for a kubeconfig with an C(auth-provider)
  - jmespath on the controller, for expressions
"""

    SET = r"""
options:
  label_selectors:
    description: Label selectors that must all match, as a string, a list or a dict.
    type: raw
  count:
    description:
      - Exactly this many objects must match, and all must pass. An extra object blocks the wait, even a terminating
        one.
    type: int
  min_count:
    description:
      - At least this many objects must pass; the others may be in any state. Defaults to 1 if only O(max_count) is set.
      - A percentage, such as V(80%), is relative to the matching objects, rounded up.
    type: raw
  max_count:
    description: At most this many objects may pass.
    type: int
  allow_empty:
    description: Whether to succeed when no object matches. By default, the task keeps waiting.
    type: bool
"""

    TESTS = r"""
options:
  where:
    description:
      - A JMESPath expression that selects the objects for which it is true. An evaluation error blocks the wait.
    type: str
  conditions:
    description:
      - Status conditions that must all match, each as V(Available), V(Degraded=False), or a dict of C(type), C(status)
        and C(reason). Matching is case-insensitive.
    type: raw
  expect:
    description:
      - A JMESPath expression that must be true or non-empty for each object. Zero, the strings V(False) and V(Unknown),
        and lists that contain one of them count as false.
      - Write strings in single quotes, and numbers and booleans in backticks.
    type: str
  extract:
    description:
      - A JMESPath expression whose result is returned as C(value) for each object. The task waits while the result is
        null.
    type: str
"""

    MANIFESTS = r"""
options:
  src:
    description:
      - Manifest files or directories, as one path or a list. They are on the controller unless O(remote_src) is set.
        Relative paths are resolved as by M(ansible.builtin.copy). From a directory, the C(.yaml), C(.yml) and C(.json)
        files are read.
      - Only each object's kind, namespace, name and images leave the controller, except for a dry run. The size limit
        is 64 MiB.
    type: raw
  remote_src:
    description:
      - Whether O(src) is on the target. It is then read there, as the task's user, and is not sent to the controller.
      - Files that are encrypted with Ansible Vault cannot be read on the target.
    type: bool
    default: false
  recursive:
    description:
      - Whether to read the subdirectories of a directory in O(src). Required if any of them contains manifests.
    type: bool
  definition:
    description: Manifests as YAML text, a dict, a list, or the registered result of C(kubernetes.core.k8s).
    type: raw
    aliases: [resource_definition]
"""
