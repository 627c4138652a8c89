---
# A host without a kubeconfig is either a worker, or a server whose kubeconfig has not been written yet. This file
# includes itself until one of the two is confirmed. `until` cannot do that: a task never sees newer results of other
# hosts, and workers that retry would occupy the forks that the servers need.
- name: Search the clusters of other hosts for this host's Node
  kubeready.core.wait_resources:
  module_defaults:
    kubeready.core.wait_resources: >-
      {{ _post_bootstrap_connection_variables | kubeready.core._build_common_options(_post_bootstrap_peer)
         | kubeready.core._build_identity_options | combine({'progress': false}) }}
  delegate_to: "{{ _post_bootstrap_peer }}"
  check_mode: true
  loop: "{{ inventory_hostname | kubeready.core._list_search_peers }}"
  loop_control:
    loop_var: _post_bootstrap_peer
  # Inside the loop, the registered variable is the result of the previous item.
  when: not inventory_hostname | kubeready.core._is_node_in(_post_bootstrap_search)
  register: _post_bootstrap_search
  # An error on another host is not this host's failure.
  failed_when: false
  ignore_errors: true
  ignore_unreachable: true

- name: Wait for a kubeconfig on this host
  kubeready.core.wait_api:
    timeout: "{{ inventory_hostname | kubeready.core._compute_search_interval }}"
    on_timeout: warn
    stable_for: 0
    progress: false
  module_defaults:
    kubeready.core.wait_api: "{{ _post_bootstrap_own_options }}"
  when: _post_bootstrap_delegate | length == 0
  register: _post_bootstrap_kubeconfig_wait

- name: Identify the cluster if the kubeconfig has appeared
  ansible.builtin.include_tasks: identify.yml

- name: Search again
  ansible.builtin.include_tasks: search.yml
  when: _post_bootstrap_delegate | length == 0 and inventory_hostname | kubeready.core._compute_search_interval > 0
