---
- name: Wait for a cluster that is bootstrapping
  hosts: localhost
  gather_facts: false
  roles:
    - role: kubeready.core.post_bootstrap
      post_bootstrap_distribution: kind
      post_bootstrap_timeout: 2m
      post_bootstrap_node_count: 3
      # The demo's kubelet is simulated and runs no containers, so the network stage cannot pass.
      post_bootstrap_skip: [network]
      post_bootstrap_crds: [certificates.cert-manager.io]
      post_bootstrap_resources:
        - {kind: Deployment, name: web, namespace: shop}
  post_tasks:
    - name: Wait for a rollout whose image does not exist
      kubeready.core.wait_resources:
        resources: [deploy/web, deploy/cart, secret/tls]
        namespace: shop
        timeout: 5s
      register: rollout_result
      failed_when: "'ImagePullBackOff' not in rollout_result.msg"
