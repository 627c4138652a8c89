---
- name: Wait for each stage, then report
  block:
    - name: Find the cluster of each host
      ansible.builtin.include_tasks: find_cluster.yml
      when: _post_bootstrap_plan.needs_identity

    - name: Run the stages on one host of each cluster
      ansible.builtin.include_tasks: stages.yml
      when: _post_bootstrap_wait_status == 'pending' and inventory_hostname | kubeready.core._is_leader

    # This applies under the free strategy, or if the leader has become unreachable.
    - name: Run the stages on hosts that have no result yet
      ansible.builtin.include_tasks: stages.yml
      when: _post_bootstrap_wait_status == 'pending' and _post_bootstrap_delegate | length > 0
  always:
    - name: Report the outcome
      ansible.builtin.include_tasks: report.yml
