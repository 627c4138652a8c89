---
namespace: kubeready
name: core
version: 3.0.0
readme: README.md
authors:
  - kubeready maintainers
description: Wait for Kubernetes to be ready, with no false success, no hang, and always the reason.
license:
  - GPL-3.0-or-later
tags: [kubernetes, k8s, wait, readiness, bootstrap, cloud, infrastructure]
dependencies: {}
# `make dist` fills this in.
repository: ""
build_ignore:
  - ".*"
  - "*.tar.gz"
  - CONTRIBUTING.md
  - Makefile
  - dist
  - pyproject.toml
  - tests
