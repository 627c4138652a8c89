---
- name: Wait until the cluster of the current context is ready
  hosts: localhost
  gather_facts: false
  roles:
    - kubeready.core.post_bootstrap
