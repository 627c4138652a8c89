---
galaxy_info:
  author: kubeready maintainers
  description: Wait until a freshly bootstrapped Kubernetes cluster is ready for use.
  license: GPL-3.0-or-later
  min_ansible_version: "2.16"
dependencies: []
