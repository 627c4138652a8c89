---
argument_specs:
  main:
    short_description: Wait until a freshly bootstrapped Kubernetes cluster is ready for use
    version_added: 1.0.0
    author: kubeready maintainers (!UNKNOWN)
    description:
      - Runs its stages under one deadline, from the API server to your own objects, and then checks them all at the
        same time. Hosts of the same cluster that require the same share one wait.
      - The C(network) stage starts temporary pods, and deletes them again.
      - Prints the outcome, also on failure, and sets C(post_bootstrap_report) to a dict of C(ready), C(failed),
        C(host), C(elapsed) and C(stages). Each stage has C(name), C(status) (C(ready), C(skipped) or C(unmet)),
        C(elapsed) and C(msg). An C(unmet) stage also has C(pending).
    options:
      post_bootstrap_distribution:
        description:
          - The preset for the kubeconfig, the control-plane nodes and DNS.
          - V(kubeadm), V(k3s), V(rke2), V(k0s) and V(microk8s) read the kubeconfig on a control-plane node, and
            usually need C(become). A host that has no kubeconfig must be a Node of another host's cluster.
        type: str
        default: generic
        choices: [generic, kind, managed, openshift, kubeadm, k3s, rke2, k0s, microk8s]
      post_bootstrap_host:
        description: The host that connects to the cluster for all hosts. By default, each host identifies its own cluster.
        type: str
      post_bootstrap_kubeconfig:
        description:
          - The kubeconfig, as a path or a dict. Overrides the preset. An empty value selects the modules' default
            kubeconfig.
        type: raw
      post_bootstrap_context:
        description: The kubeconfig context. Defaults to the current context.
        type: str
      post_bootstrap_kubectl:
        description: A kubectl command, such as C(k3s kubectl), to use instead of the HTTPS transport.
        type: raw
      post_bootstrap_connection:
        description: Other options common to all the modules, such as C(host), C(api_key) or C(stuck_timeout).
        type: dict
        default: {}
      post_bootstrap_timeout:
        description: The total timeout for all stages, as seconds or a duration.
        type: raw
        default: 10m
      post_bootstrap_on_timeout:
        description: With V(warn), the play continues after a timeout, and C(post_bootstrap_report.ready) is false.
        type: str
        default: fail
        choices: [fail, warn]
      post_bootstrap_node_count:
        description:
          - The exact number of nodes. If neither this nor O(post_bootstrap_node_names) is set, the role waits for all
            registered nodes.
          - V(0) skips the stages that need a node, for a cluster that provisions nodes only for its first workload.
        type: int
      post_bootstrap_node_names:
        description: The names of nodes that must exist.
        type: list
        elements: str
      post_bootstrap_control_plane_count:
        description: The exact number of control-plane nodes. V(0) skips the C(control_plane) stage.
        type: int
      post_bootstrap_cni:
        description:
          - Whether a CNI plugin is installed. If false, the stages that need pods are skipped, and nodes are checked
            as with the C(cni) option of M(kubeready.core.wait_nodes).
        type: bool
        default: true
      post_bootstrap_dns:
        description: Overrides the DNS workload, as a label selector or a dict of C(kind), C(name) and C(namespace).
        type: raw
      post_bootstrap_network:
        description:
          - Options of M(kubeready.core.wait_network) for the C(network) stage, such as C(image) or C(namespace).
            C(best_effort) defaults to true.
        type: dict
        default: {}
      post_bootstrap_crds:
        description: CRDs that must be usable, named as for M(kubeready.core.wait_crds).
        type: list
        elements: str
        default: []
      post_bootstrap_resources:
        description: Additional objects to wait for, as in the C(resources) option of M(kubeready.core.wait_resources).
        type: list
        elements: raw
        default: []
      post_bootstrap_manifests:
        description: Manifest files or directories on the controller, whose objects must be ready.
        type: raw
        default: []
      post_bootstrap_recursive:
        description:
          - Whether to read the subdirectories of O(post_bootstrap_manifests). Required if any of them contains
            manifests.
        type: bool
      post_bootstrap_match_images:
        description:
          - Whether workloads must run the image tags in O(post_bootstrap_manifests). Enabled unless set to false.
        type: bool
      post_bootstrap_rules:
        description:
          - Readiness rules that replace the built-in ones in every stage but C(api), C(components) and C(network), as
            in the C(rules) option of M(kubeready.core.wait_resources).
        type: list
        elements: dict
        default: []
      post_bootstrap_ignore:
        description:
          - Objects to exclude from every stage, each as C(kind/namespace/name) with optional wildcards.
          - C(node/NAME) also excludes the DaemonSet pods and static pods on that node.
        type: list
        elements: str
        default: []
      post_bootstrap_skip:
        description: The names of stages to skip, as shown in the timeline.
        type: list
        elements: str
        default: []
    examples: |
      - name: Wait for a new k3s cluster
        hosts: servers
        become: true
        roles:
          - role: kubeready.core.post_bootstrap
            post_bootstrap_distribution: k3s
            post_bootstrap_node_count: 3
