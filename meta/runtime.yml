---
requires_ansible: ">=2.16.0"
action_groups:
  wait:
    - wait_api
    - wait_crds
    - wait_network
    - wait_nodes
    - wait_resources
