---
# Selections are entries of the `resources` option of wait_resources.
_post_bootstrap_base_preset:
  kubeconfig: ""
  control_plane: {role: control-plane}
  dns: {kind: Deployment, namespace: kube-system, label_selectors: k8s-app=kube-dns, require_pods: true}
  system:
    - {kind: Deployment, namespace: kube-system, allow_empty: true, allow_unplaced: true}
    - {kind: DaemonSet, namespace: kube-system, allow_empty: true}
    - {kind: StatefulSet, namespace: kube-system, allow_empty: true}
    # Network plugins and other system components outside kube-system.
    - {kind: Deployment, all_namespaces: true, critical: true, allow_empty: true, if_permitted: true, allow_unplaced: true}
    - {kind: DaemonSet, all_namespaces: true, critical: true, allow_empty: true, if_permitted: true}
    - {kind: StatefulSet, all_namespaces: true, critical: true, allow_empty: true, if_permitted: true}
    # k3s and RKE2 install their add-ons through these Jobs.
    - {kind: Job, namespace: kube-system, label_selectors: helmcharts.helm.cattle.io/chart, allow_empty: true}
    - {kind: ServiceAccount, namespace: default, name: default}
  extra_system: []

# For each distribution, the keys that differ from _post_bootstrap_base_preset.
_post_bootstrap_presets:
  generic:
    control_plane: {}
  kind: {}
  managed:
    control_plane: {}
    dns: {kind: Deployment, namespace: kube-system, label_selectors: k8s-app=kube-dns, allow_empty: true}
  openshift:
    dns: {kind: DaemonSet, namespace: openshift-dns, name: dns-default, require_pods: true}
    extra_system:
      - {kind: ClusterOperator, api_version: config.openshift.io/v1}
  kubeadm:
    kubeconfig: /etc/kubernetes/admin.conf
  k3s:
    kubeconfig: /etc/rancher/k3s/k3s.yaml
  rke2:
    kubeconfig: /etc/rancher/rke2/rke2.yaml
    dns: {kind: Deployment, namespace: kube-system, name: rke2-coredns-rke2-coredns, require_pods: true}
  k0s:
    kubeconfig: /var/lib/k0s/pki/admin.conf
    control_plane: {}
  microk8s:
    kubeconfig: /var/snap/microk8s/current/credentials/client.config
    control_plane: {label_selectors: node.kubernetes.io/microk8s-controlplane}

_post_bootstrap_preset: >-
  {{ dict(_post_bootstrap_base_preset, **_post_bootstrap_presets.get(post_bootstrap_distribution, {})) }}

_post_bootstrap_variables:
  preset: "{{ _post_bootstrap_preset }}"
  cni: "{{ post_bootstrap_cni | bool }}"
  distribution: "{{ post_bootstrap_distribution }}"
  kubeconfig: "{{ post_bootstrap_kubeconfig }}"
  context: "{{ post_bootstrap_context }}"
  kubectl: "{{ post_bootstrap_kubectl }}"
  connection: "{{ post_bootstrap_connection }}"
  timeout: "{{ post_bootstrap_timeout }}"
  on_timeout: "{{ post_bootstrap_on_timeout }}"
  network: "{{ post_bootstrap_network }}"
  crds: "{{ post_bootstrap_crds }}"
  resources: "{{ post_bootstrap_resources }}"
  rules: "{{ post_bootstrap_rules }}"
  manifests: "{{ post_bootstrap_manifests }}"
  ignore: "{{ post_bootstrap_ignore }}"
  skip: "{{ post_bootstrap_skip }}"
  host: "{{ post_bootstrap_host | default(none) }}"
  node_count: "{{ post_bootstrap_node_count | default(none) }}"
  node_names: "{{ post_bootstrap_node_names | default(none) }}"
  control_plane_count: "{{ post_bootstrap_control_plane_count | default(none) }}"
  dns: "{{ post_bootstrap_dns | default(none) }}"
  recursive: "{{ post_bootstrap_recursive | default(none) }}"
  match_images: "{{ post_bootstrap_match_images | default(none) }}"

# These can contain credentials, so they are never stored as facts, which -v prints.
_post_bootstrap_connection_variables:
  kubeconfig: "{{ post_bootstrap_kubeconfig }}"
  context: "{{ post_bootstrap_context }}"
  kubectl: "{{ post_bootstrap_kubectl }}"
  connection: "{{ post_bootstrap_connection }}"
  ignore: "{{ post_bootstrap_ignore }}"
_post_bootstrap_own_options: "{{ _post_bootstrap_connection_variables | kubeready.core._build_common_options }}"
_post_bootstrap_options: >-
  {{ _post_bootstrap_connection_variables | kubeready.core._build_common_options(_post_bootstrap_delegate) }}

# The host on which the modules run. It is empty while the cluster of a host without a kubeconfig is unknown.
_post_bootstrap_delegate: "{{ inventory_hostname | kubeready.core._find_delegate }}"
_post_bootstrap_wait_status: "{{ inventory_hostname | kubeready.core._get_wait_status }}"
