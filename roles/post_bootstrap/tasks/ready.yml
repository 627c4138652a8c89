---
# The loop has one item: its label prints the summary on the host's own line, which a debug task cannot do.
- name: Set post_bootstrap_report
  ansible.builtin.set_fact:
    post_bootstrap_report: "{{ inventory_hostname | kubeready.core._build_report }}"
    _post_bootstrap_end_time: "{{ now().timestamp() }}"
  loop:
    - "{{ inventory_hostname | kubeready.core._format_summary }}"
  loop_control:
    loop_var: _post_bootstrap_summary
