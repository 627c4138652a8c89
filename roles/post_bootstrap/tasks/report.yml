---
- name: Set post_bootstrap_report
  ansible.builtin.set_fact:
    post_bootstrap_report: "{{ inventory_hostname | kubeready.core._build_report }}"
    _post_bootstrap_end_time: "{{ now().timestamp() }}"

- name: Show the timeline
  ansible.builtin.debug:
    msg: "{{ inventory_hostname | kubeready.core._format_timeline }}"
  when: post_bootstrap_report.host == inventory_hostname

- name: Fail the hosts that ran no wait of their own
  ansible.builtin.fail:
    msg: "{{ inventory_hostname | kubeready.core._get_failure_message }}"
  when: post_bootstrap_report.failed and inventory_hostname | kubeready.core._get_failure_message | length > 0
