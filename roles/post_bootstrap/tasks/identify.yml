---
- name: Wait for the API server and identify its cluster
  kubeready.core.wait_resources:
  module_defaults:
    kubeready.core.wait_resources: "{{ _post_bootstrap_own_options | kubeready.core._build_identity_options }}"
  when: inventory_hostname | kubeready.core._needs_identification
  register: _post_bootstrap_identity
