---
# A ready cluster needs only this file and ready.yml. The stages that otherwise run one by one are in stages.yml.
- name: Plan the stages
  ansible.builtin.set_fact:
    _post_bootstrap_plan: >-
      {{ _post_bootstrap_variables | kubeready.core._plan_stages(query('ansible.builtin.varnames', '(?i)^post_?bo')) }}
    # The remaining facts discard the results of an earlier run of the role.
    _post_bootstrap_end_time: 0
    _post_bootstrap_initial_check: {}
    _post_bootstrap_initial_network: {}
    _post_bootstrap_identity: {}
    _post_bootstrap_search: {}
    _post_bootstrap_kubeconfig_wait: {}
    _post_bootstrap_delegated_check: {}
    _post_bootstrap_stage_api: {}
    _post_bootstrap_stage_components: {}
    _post_bootstrap_stage_control_plane: {}
    _post_bootstrap_stage_nodes: {}
    _post_bootstrap_stage_dns: {}
    _post_bootstrap_stage_system: {}
    _post_bootstrap_stage_network: {}
    _post_bootstrap_stage_api_services: {}
    _post_bootstrap_stage_webhooks: {}
    _post_bootstrap_stage_crds: {}
    _post_bootstrap_stage_resources: {}
    _post_bootstrap_stage_settled: {}

- name: Check the cluster, then wait if necessary
  block:
    # This also rejects invalid input before any waiting, and identifies the cluster of each host.
    - name: Check all stages at once
      kubeready.core.wait_resources:
      module_defaults:
        kubeready.core.wait_resources: "{{ dict(_post_bootstrap_own_options, **_post_bootstrap_plan.initial_check) }}"
      delegate_to: "{{ post_bootstrap_host | default(inventory_hostname, true) }}"
      check_mode: true
      when:
        - _post_bootstrap_plan.initial_check | length > 0
        - not _post_bootstrap_plan.explicit_host or inventory_hostname | kubeready.core._is_leader
      register: _post_bootstrap_initial_check

    - name: Stage network, if all other stages are ready
      kubeready.core.wait_network:
      module_defaults:
        kubeready.core.wait_network: "{{ _post_bootstrap_own_options | kubeready.core._build_stage_options('network') }}"
      delegate_to: "{{ post_bootstrap_host | default(inventory_hostname, true) }}"
      when: >-
        'network' in _post_bootstrap_plan.stages and not _post_bootstrap_plan.needs_stability
        and _post_bootstrap_initial_check.ready | default(false) and inventory_hostname | kubeready.core._is_leader
      register: _post_bootstrap_initial_network
  always:
    # ansible-core 2.16 rejects import_tasks below an include whose file name depends on a host's results.
    - name: Report the outcome, or wait for each stage
      ansible.builtin.include_tasks: "{{ _post_bootstrap_next_files[_post_bootstrap_wait_status] }}"
      vars:
        _post_bootstrap_next_files: {ready: ready.yml, unmet: report.yml, pending: wait.yml}
