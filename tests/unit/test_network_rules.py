"""The pure rules of wait_network: options, nodes, images, peers, pod statuses, rejections, causes and policies."""

import re
from collections import Counter

import pytest
from ansible_collections.kubeready.core.plugins.module_utils._common.probes import WriteResponse
from ansible_collections.kubeready.core.plugins.module_utils._conditions.network import (
    causes,
    creation,
    manifests,
    nodes,
    pods,
    policies,
    scripts,
    traffic,
)
from ansible_collections.kubeready.core.plugins.module_utils._conditions.network.traffic import Destination, Server
from ansible_collections.kubeready.core.plugins.module_utils._options.errors import OptionError

from tests.cluster import objects
from tests.cluster.probe_pods import build_probe_status

from .support import parse_task

SERVERS = [Server(f"n{number}", f"server-{number}", (f"10.0.{number}.1",)) for number in (1, 2, 3)]
DNS_ENDPOINTS = [Destination("endpoint", f"10.0.{number}.9:53", f"dns-{number}", f"n{number}") for number in (1, 3)]


def parse_settings(**options):
    return parse_task("wait_network", **options).targets[0].settings


FACTORY = manifests.ManifestFactory(parse_settings(), "run")


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"checks": ["dsn"]}, "checks: 'dsn': not one of pod_start, "),
        ({"checks": []}, "checks is empty"),
        ({"checks": "kubelet", "dns_names": "a.test"}, "needs the check dns"),
        ({"dns_names": "-debug"}, "not a DNS name"),
        ({"dns_names": "10.0.0.1"}, "not a DNS name"),
        ({"dns_names": [f"n{number}.test" for number in range(21)]}, "more than the limit of 20"),
        ({"namespace": ["a", "b"]}, "must be one namespace"),
        ({"namespace": "../x"}, "not the name of a namespace"),
        ({"image": "busy box"}, "not an image reference"),
        ({"image_pull_secrets": "A/b"}, "not the name of a Secret"),
        ({"max_nodes": 0}, "must be 1 or more"),
        ({"names": "n1", "ignore": "node/n*"}, "leaves nothing to wait for"),
    ],
)
def test_invalid_option_is_rejected(options, expected):
    with pytest.raises(OptionError, match=re.escape(expected)):
        parse_settings(**options)


@pytest.mark.parametrize(
    ("listed", "expected"),
    [
        ([], []),
        (["docker.io/library/busybox@sha256:ab", "docker.io/library/busybox:1.36"], ["docker.io/library/busybox:1.36"]),
        (["docker.io/rancher/mirrored-library-busybox:1.37.0"], ["docker.io/rancher/mirrored-library-busybox:1.37.0"]),
        (["registry:5000/busybox:stable"], ["registry:5000/busybox:stable"]),
        (["docker.io/library/busybox:1.28", "acme/not-busybox:1.36", "busybox:5000/app:1"], []),
    ],
)
def test_image_candidates_start_with_listed_busybox(listed, expected):
    node = nodes.summarize_node(objects.build_node("n1", images=[{"names": listed}]))
    assert nodes.list_image_candidates(node, nodes.find_common_image([node])) == (*expected, nodes.DEFAULT_IMAGE)


def test_sample_after_nodes_join_keeps_current_nodes():
    candidates = [nodes.NodeSummary(f"n{number}", zone="ab"[number < 2]) for number in range(200)]
    sample = nodes.sample_nodes(candidates[:100], (), max_nodes=10)
    assert Counter(node.zone for node in sample) == {"a": 8, "b": 2}
    assert nodes.sample_nodes(candidates, {node.name for node in sample}, max_nodes=10) == sample


@pytest.mark.parametrize(("node_count", "peer_count"), [(1, 1), (20, 20), (21, 9), (100, 9)])
def test_every_server_has_equally_many_peers_and_clients(node_count, peer_count):
    servers = [Server(f"n{number}", "", ()) for number in range(node_count)]
    selections = [set(traffic.select_peers(servers, index)) for index in range(node_count)]
    assert {len(peers) for peers in selections} == {peer_count}
    assert Counter(peer for peers in selections for peer in peers) == dict.fromkeys(servers, peer_count)


@pytest.mark.parametrize(
    ("addresses", "expected"),
    [
        (("fd00::1",), ["[fd00::1]:8080/s", "[fd01::1]:8080"]),
        (("10.0.0.1", "fd00::1"), ["10.0.0.1:8080/s", "[fd00::1]:8080/s", "10.96.0.5:8080", "[fd01::1]:8080"]),
    ],
)
def test_destinations_are_in_ip_families_of_pod(addresses, expected):
    settings = parse_settings(checks="service,pod_to_pod")
    plan = traffic.plan_destinations(settings, [Server("n", "s", addresses)], 0, ["10.96.0.5", "fd01::1"], [])
    assert traffic.build_client_arguments(plan)[1::2] == ["", *expected]


def test_truncated_termination_message_is_a_failure():
    destinations = [Destination("api"), Destination("resolver")]
    assert list(traffic.parse_client_report("0 ok\n1", destinations).outcomes.values()) == ["ok", "no-result"]


def test_variable_expansion_by_kubelet_restores_script_and_arguments():
    [container] = FACTORY.build_client_pod("p", "n", "i", "u", ["$(HOME)$$"], lifetime=1)["spec"]["containers"]
    expanded = [
        re.sub(r"\$\$|\$\([^)]*\)", lambda match: "$" if match[0] == "$$" else "expanded", text)
        for text in (container["command"][2], container["args"][1])
    ]
    assert expanded == [scripts.CLIENT_SCRIPT, "$(HOME)$$"]


@pytest.mark.parametrize(
    ("state", "fields", "expected_state", "expected"),
    [
        ({}, {"reason": "OutOfpods"}, "skipped", "the node is full: OutOfpods"),
        ({}, {"reason": "Evicted", "message": "[DiskPressure]"}, "failed", "the pod failed: Evicted: [DiskPressure]"),
        ({"waiting": {"reason": "ErrImagePull", "message": "denied"}}, {}, "skipped", "i cannot be pulled: denied"),
        ({"waiting": {"reason": "CreateContainerError"}}, {}, "failed", "has not started: CreateContainerError"),
        ({"terminated": {"exitCode": 1, "message": "missing nc\n"}}, {}, "skipped", "the image i lacks nc"),
        ({"terminated": {"exitCode": 128, "reason": "StartError"}}, {}, "failed", "StartError (exit code 128)"),
    ],
)
def test_pod_that_does_not_run_has_cause(state, fields, expected_state, expected):
    pod = FACTORY.build_server_pod("p", "n", "i", "u", lifetime=1)
    pod["status"] = build_probe_status(pod, "Pending" if "waiting" in state else "Failed", state, **fields)
    problem = pods.summarize_pod(pod).problem
    assert problem.state == expected_state
    assert expected in problem.message


@pytest.mark.parametrize(
    ("status", "error", "expected"),
    [
        (403, 'User "u" cannot create resource "pods" in API group ""', ("skipped", "Forbidden")),
        (403, 'pods "p" is forbidden: exceeded quota: q', ("skipped", "QuotaExceeded")),
        (400, 'admission webhook "w" denied the request: no', ("skipped", "AdmissionDenied")),
        (500, 'Internal error occurred: failed calling webhook "w"', ("failed", "NotCreated")),
        (403, "error looking up service account shop/default", ("failed", "NotCreated")),
        (404, 'namespaces "shop" not found', ("failed", "NotCreated")),
    ],
)
def test_rejection_is_skipped_only_if_cluster_works(status, error, expected):
    assert creation.classify_rejection("Pod", "shop", WriteResponse(status, error))[:2] == expected


def list_faults(get_outcome, servers=SERVERS):
    """Return "NODE CHECK: message" for each failed check. `get_outcome` returns None for a success."""
    reports = {}
    for index, server in enumerate(servers):
        plan = traffic.plan_destinations(parse_settings(), servers, index, ["10.96.0.5"], DNS_ENDPOINTS)
        outcomes = {destination: get_outcome(server.node, destination) or "ok" for destination in plan}
        reports[server.node] = traffic.ClientReport(outcomes, "c.l", "10.96.0.10", "10.96.0.1:443")
    return [
        f"{node} {check}: {result.message}"
        for node, results in causes.evaluate_traffic(reports, {}).items()
        for check, result in results.items()
        if result.state == "failed"
    ]


def is_link_of_n3(node, destination):
    return bool(destination.node) and [node, destination.node].count("n3") == 1


@pytest.mark.parametrize(
    ("get_outcome", "expected_patterns"),
    [
        (lambda _node, _to: None, []),
        (
            lambda node, to: (is_link_of_n3(node, to) or to.kind in ("service", "resolver")) and "timeout",
            ["n3 pod_to_pod: pods on n3 cannot reach any other node, and cannot be reached from any other node"],
        ),
        (
            lambda node, to: to.kind == "peer" and is_link_of_n3(node, to) and "stalled",
            [r"n3 pod_to_pod: n1 -> n3: small requests pass, 64 kB stalls \(MTU\?\); n2 -> n3: "],
        ),
        (
            lambda node, to: (node, to.node) == ("n2", "n3") and "unreachable",
            [r"n2 pod_to_pod: n2 -> n3: no connection \(no route\)"],
        ),
        (
            lambda node, to: to.node not in ("", node) and "timeout",
            [r"n\d pod_to_pod: pods cannot reach any other node"] * 3,
        ),
        (
            lambda node, to: node == "n2" and to.kind in ("api", "service", "resolver") and "timeout",
            [r"n2 service: cannot connect to the existing Service default/kubernetes \(10.96.0.1:443\): timeout"],
        ),
        (
            lambda node, to: (node, to.kind) == ("n2", "service") and "refused",
            [r"n2 service: cannot connect to a new Service \(10.96.0.5:8080\): connection refused"],
        ),
        (
            lambda node, to: node == "n2" and to.kind in ("resolver", "endpoint") and "timeout",
            ["n2 dns: kubernetes.default.svc.c.l does not resolve through the pod's resolver 10.96.0.10: timeout"],
        ),
        (
            lambda _node, to: (to.pod == "dns-3" or to.kind == "resolver") and "SERVFAIL",
            [r"n\d dns: .* through the DNS endpoint dns-3 \(10.0.3.9:53\): SERVFAIL"] * 3,
        ),
    ],
)
def test_outcomes_are_reduced_to_smallest_cause(get_outcome, expected_patterns):
    faults = list_faults(get_outcome)
    assert len(faults) == len(expected_patterns), faults
    assert all(map(re.match, expected_patterns, faults)), faults


def test_fault_in_one_ip_family_names_family():
    servers = [server._replace(addresses=(*server.addresses, f"fd00::{server.node[1]}")) for server in SERVERS]
    faults = list_faults(lambda node, to: to.is_ipv6 and (node, to.node) == ("n1", "n2") and "timeout", servers)
    assert faults == ["n1 pod_to_pod: n1 -> n2 over IPv6: no connection (timeout)"]


DNS_RULE = {"ports": [{"protocol": "UDP", "port": 53}], "to": [{"namespaceSelector": {}}]}


@pytest.mark.parametrize(
    ("spec", "unreachable_kinds", "expected"),
    [
        ({"policyTypes": ["Ingress"]}, {"peer"}, {"peer", "service"}),
        ({"policyTypes": ["Ingress"]}, {"resolver"}, set()),
        ({"policyTypes": ["Ingress"], "podSelector": {"matchLabels": {"app": "web"}}}, {"peer"}, set()),
        ({"policyTypes": ["Ingress"], "ingress": [{"from": [{"podSelector": {}}]}]}, {"peer"}, set()),
        ({"policyTypes": ["Ingress"], "ingress": [{"ports": [{"port": 80}]}]}, {"peer"}, {"peer", "service"}),
        ({"policyTypes": ["Egress"], "egress": [{}]}, {"peer"}, set()),
        ({"policyTypes": ["Egress"], "egress": [DNS_RULE]}, {"peer", "resolver"}, {"peer", "service", "api"}),
    ],
)
def test_policy_explains_only_traffic_that_it_denies(spec, unreachable_kinds, expected):
    labels = policies.PodLabels(FACTORY.get_pod_labels("client"), FACTORY.get_pod_labels("server"))
    assert (
        policies.map_blocked_kinds([policies.Policy("shop", "p", spec)], unreachable_kinds, labels).keys() == expected
    )
