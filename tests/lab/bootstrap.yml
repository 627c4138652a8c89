---
- name: Start the control plane
  hosts: node1
  gather_facts: false
  become: true
  environment:
    KUBECONFIG: /etc/kubernetes/admin.conf
  tasks:
    - name: Copy kubeadm's configuration
      ansible.builtin.copy:
        src: files/
        dest: /etc/lab/
        mode: "0600"

    - name: Run kubeadm init
      ansible.builtin.command:
        cmd: kubeadm init --config /etc/lab/kubeadm.conf
        creates: /etc/kubernetes/admin.conf

    - name: Remove the cache settings that this CoreDNS version does not support
      ansible.builtin.shell:
        cmd: >-
          set -o pipefail;
          kubectl -n kube-system get configmap coredns -o yaml | grep -Ev 'disable (success|denial)' | kubectl replace -f -
        executable: /bin/bash
      changed_when: true

- name: Join the workers
  hosts: node2:node3
  gather_facts: false
  become: true
  tasks:
    - name: Run kubeadm join
      ansible.builtin.command:
        cmd: >-
          kubeadm join {{ hostvars.node1.ansible_host }}:6443 --token testin.0123456789abcdef
          --discovery-token-unsafe-skip-ca-verification --ignore-preflight-errors all
        creates: /etc/kubernetes/kubelet.conf

- name: Install the network plugin and wait for the cluster
  hosts: node1
  gather_facts: false
  become: true
  pre_tasks:
    - name: Wait for the kubelets
      kubeready.core.wait_nodes:
        kubeconfig: /etc/kubernetes/admin.conf
        count: 3
        cni: false
        extract: status.conditions[?type == 'Ready'].status | [0]
        timeout: 2m

    - name: Apply the network plugin
      ansible.builtin.command: kubectl --kubeconfig /etc/kubernetes/admin.conf apply -f /etc/lab/network.yml
      changed_when: true
  roles:
    - role: kubeready.core.post_bootstrap
      post_bootstrap_distribution: kubeadm
      post_bootstrap_node_count: 3
      post_bootstrap_timeout: 4m
