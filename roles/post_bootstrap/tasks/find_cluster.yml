---
- name: Identify the cluster of each host that has a kubeconfig
  ansible.builtin.include_tasks: identify.yml

- name: Search for the cluster of each host that has no kubeconfig
  ansible.builtin.include_tasks: search.yml
  when: _post_bootstrap_delegate | length == 0

# With `serial` or the free strategy, no host with a kubeconfig may be in the role to share its wait.
- name: Check all stages at once, through the host that has the kubeconfig
  kubeready.core.wait_resources:
  module_defaults:
    kubeready.core.wait_resources: "{{ dict(_post_bootstrap_options, **_post_bootstrap_plan.initial_check) }}"
  delegate_to: "{{ _post_bootstrap_delegate or inventory_hostname }}"
  check_mode: true
  when: >-
    _post_bootstrap_delegate not in ['', inventory_hostname]
    and _post_bootstrap_wait_status == 'pending' and inventory_hostname | kubeready.core._is_leader
  register: _post_bootstrap_delegated_check
