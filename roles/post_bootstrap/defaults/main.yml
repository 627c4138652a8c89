---
post_bootstrap_distribution: generic
post_bootstrap_kubeconfig: "{{ _post_bootstrap_preset.kubeconfig }}"
post_bootstrap_kubectl: ""
post_bootstrap_context: ""
post_bootstrap_connection: {}
post_bootstrap_timeout: 10m
post_bootstrap_on_timeout: fail
post_bootstrap_cni: true
post_bootstrap_network: {}
post_bootstrap_crds: []
post_bootstrap_resources: []
post_bootstrap_manifests: []
post_bootstrap_rules: []
post_bootstrap_ignore: []
post_bootstrap_skip: []
