---
# The options are in module_defaults because Ansible warns about templated task arguments. They are set for each module,
# so that the play's own defaults for the action group still apply.
- name: Stage api
  kubeready.core.wait_api:
  module_defaults:
    kubeready.core.wait_api: "{{ _post_bootstrap_options | kubeready.core._build_stage_options('api') }}"
  delegate_to: "{{ _post_bootstrap_delegate }}"
  when: inventory_hostname | kubeready.core._is_stage_due('api')
  register: _post_bootstrap_stage_api

- name: Stage components
  kubeready.core.wait_api:
  module_defaults:
    kubeready.core.wait_api: "{{ _post_bootstrap_options | kubeready.core._build_stage_options('components') }}"
  delegate_to: "{{ _post_bootstrap_delegate }}"
  when: inventory_hostname | kubeready.core._is_stage_due('components')
  register: _post_bootstrap_stage_components

- name: Stage control_plane
  kubeready.core.wait_resources:
  module_defaults:
    kubeready.core.wait_resources: "{{ _post_bootstrap_options | kubeready.core._build_stage_options('control_plane') }}"
  delegate_to: "{{ _post_bootstrap_delegate }}"
  when: inventory_hostname | kubeready.core._is_stage_due('control_plane')
  register: _post_bootstrap_stage_control_plane

- name: Stage nodes
  kubeready.core.wait_resources:
  module_defaults:
    kubeready.core.wait_resources: "{{ _post_bootstrap_options | kubeready.core._build_stage_options('nodes') }}"
  delegate_to: "{{ _post_bootstrap_delegate }}"
  when: inventory_hostname | kubeready.core._is_stage_due('nodes')
  register: _post_bootstrap_stage_nodes

- name: Stage dns
  kubeready.core.wait_resources:
  module_defaults:
    kubeready.core.wait_resources: "{{ _post_bootstrap_options | kubeready.core._build_stage_options('dns') }}"
  delegate_to: "{{ _post_bootstrap_delegate }}"
  when: inventory_hostname | kubeready.core._is_stage_due('dns')
  register: _post_bootstrap_stage_dns

- name: Stage system
  kubeready.core.wait_resources:
  module_defaults:
    kubeready.core.wait_resources: "{{ _post_bootstrap_options | kubeready.core._build_stage_options('system') }}"
  delegate_to: "{{ _post_bootstrap_delegate }}"
  when: inventory_hostname | kubeready.core._is_stage_due('system')
  register: _post_bootstrap_stage_system

- name: Stage network
  kubeready.core.wait_network:
  module_defaults:
    kubeready.core.wait_network: "{{ _post_bootstrap_options | kubeready.core._build_stage_options('network') }}"
  delegate_to: "{{ _post_bootstrap_delegate }}"
  when: inventory_hostname | kubeready.core._is_stage_due('network')
  register: _post_bootstrap_stage_network

- name: Stage api_services
  kubeready.core.wait_resources:
  module_defaults:
    kubeready.core.wait_resources: "{{ _post_bootstrap_options | kubeready.core._build_stage_options('api_services') }}"
  delegate_to: "{{ _post_bootstrap_delegate }}"
  when: inventory_hostname | kubeready.core._is_stage_due('api_services')
  register: _post_bootstrap_stage_api_services

- name: Stage webhooks
  kubeready.core.wait_resources:
  module_defaults:
    kubeready.core.wait_resources: "{{ _post_bootstrap_options | kubeready.core._build_stage_options('webhooks') }}"
  delegate_to: "{{ _post_bootstrap_delegate }}"
  when: inventory_hostname | kubeready.core._is_stage_due('webhooks')
  register: _post_bootstrap_stage_webhooks

- name: Stage crds
  kubeready.core.wait_resources:
  module_defaults:
    kubeready.core.wait_resources: "{{ _post_bootstrap_options | kubeready.core._build_stage_options('crds') }}"
  delegate_to: "{{ _post_bootstrap_delegate }}"
  when: inventory_hostname | kubeready.core._is_stage_due('crds')
  register: _post_bootstrap_stage_crds

- name: Stage resources
  kubeready.core.wait_resources:
  module_defaults:
    kubeready.core.wait_resources: "{{ _post_bootstrap_options | kubeready.core._build_stage_options('resources') }}"
  delegate_to: "{{ _post_bootstrap_delegate }}"
  when: inventory_hostname | kubeready.core._is_stage_due('resources')
  register: _post_bootstrap_stage_resources

- name: Stage settled
  kubeready.core.wait_resources:
  module_defaults:
    kubeready.core.wait_resources: "{{ _post_bootstrap_options | kubeready.core._build_stage_options('settled') }}"
  delegate_to: "{{ _post_bootstrap_delegate }}"
  when: inventory_hostname | kubeready.core._is_stage_due('settled')
  register: _post_bootstrap_stage_settled
