---
# A network plugin that, like flannel, runs outside kube-system. The pods of node N get 10.244.N.0/24.
apiVersion: v1
kind: List
items:
  - apiVersion: v1
    kind: Namespace
    metadata:
      name: kube-network
  - apiVersion: apps/v1
    kind: DaemonSet
    metadata:
      name: network
      namespace: kube-network
    spec:
      selector:
        matchLabels: {app: network}
      updateStrategy:
        rollingUpdate: {maxUnavailable: 100%}
      template:
        metadata:
          labels: {app: network}
        spec:
          hostNetwork: true
          nodeSelector: {kubernetes.io/os: linux}
          terminationGracePeriodSeconds: 0
          tolerations:
            - operator: Exists
          volumes:
            - name: cni
              hostPath: {path: /etc/cni/net.d}
          containers:
            - name: routes
              image: lab.invalid/busybox:stable
              securityContext:
                capabilities: {add: [NET_ADMIN]}
              volumeMounts:
                - {name: cni, mountPath: /cni}
              env:
                - name: NODE_IP
                  valueFrom:
                    fieldRef: {fieldPath: status.hostIP}
              command: [sh, -ec]
              args:
                - |
                  [ -z "$BROKEN" ] || { sleep 2; exit 1; }
                  for node in 1 2 3; do
                    pods=10.244.$node.0/24
                    if [ 10.77.0.$node = "$NODE_IP" ]; then local_subnet=$pods; else ip route replace $pods via 10.77.0.$node; fi
                  done
                  cat >/cni/pods.conf <<END
                  {"cniVersion": "0.4.0", "name": "pods", "type": "ptp",
                   "ipam": {"type": "host-local", "subnet": "$local_subnet", "dataDir": "/run/cni", "routes": [{"dst": "0.0.0.0/0"}]}}
                  END
                  exec sleep 999999999
