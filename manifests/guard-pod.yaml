# Guard as a static pod. `startup-monitor guard --print-manifest --image=...` fills it in.
apiVersion: v1
kind: Pod
metadata:
  name: startup-monitor-guard
  namespace: kube-system
spec:
  hostNetwork: true
  priorityClassName: system-node-critical
  terminationGracePeriodSeconds: 5
  tolerations:
    - operator: Exists
  containers:
    - name: guard
      image: MONITOR_IMAGE
      imagePullPolicy: IfNotPresent
      command: [startup-monitor]
      args: [guard, --node-name=$(NODE_NAME), --host-root=/host]
      env:
        - name: NODE_NAME
          valueFrom: { fieldRef: { fieldPath: spec.nodeName } }
        - { name: STARTUP_MONITOR_GUARD_FILE, value: /var/lib/startup-monitor/guard.json }
      terminationMessagePolicy: FallbackToLogsOnError
      resources:
        requests: { cpu: 10m, memory: 68Mi }
      securityContext:
        runAsUser: 0
        allowPrivilegeEscalation: false
        readOnlyRootFilesystem: true
        # To replace files of another user, as on Kubespray, and keep their owner. FOWNER hard-links their symlinks.
        capabilities: { drop: [ALL], add: [CHOWN, DAC_OVERRIDE, FOWNER] }
        seccompProfile: { type: RuntimeDefault }
        # SELinux keeps an ordinary container from the host's files. Other nodes ignore this.
        seLinuxOptions: { type: spc_t }
      volumeMounts:
        - { name: kubernetes, mountPath: /etc/kubernetes }
        - { name: manifests, mountPath: /etc/kubernetes/manifests }
        - { name: resources, mountPath: /etc/kubernetes/static-pod-resources }
        - { name: locks, mountPath: /var/lock }
        - { name: pod-logs, mountPath: /var/log/pods, readOnly: true }
        - { name: kubeadm, mountPath: /etc/kubernetes/tmp, readOnly: true }
        - { name: guard-file, mountPath: /var/lib/startup-monitor }
        - { name: host, mountPath: /host, readOnly: true, mountPropagation: HostToContainer }
  volumes:
    # Guard restores configuration files here. A folder below it that is deleted and made again is seen through it.
    - { name: kubernetes, hostPath: { path: /etc/kubernetes } }
    - { name: manifests, hostPath: { path: /etc/kubernetes/manifests } }
    - { name: resources, hostPath: { path: /etc/kubernetes/static-pod-resources, type: DirectoryOrCreate } }
    - { name: locks, hostPath: { path: /var/lock } }
    - { name: pod-logs, hostPath: { path: /var/log/pods } }
    # Shows when `kubeadm upgrade` is at work. It holds kubeadm's backups, so it is read-only.
    - { name: kubeadm, hostPath: { path: /etc/kubernetes/tmp, type: DirectoryOrCreate } }
    # Guard records its folders and node name here, for the commands on the host.
    - { name: guard-file, hostPath: { path: /var/lib/startup-monitor, type: DirectoryOrCreate } }
    # For the runtime's socket, the kubelet's configuration and other pods' hostPath volumes. The socket is as
    # powerful as root: --runtime-endpoint=none leaves this volume out.
    - { name: host, hostPath: { path: / } }
