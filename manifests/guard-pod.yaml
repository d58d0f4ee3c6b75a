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
      args: [guard, --node-name=$(NODE_NAME)]
      env:
        - name: NODE_NAME
          valueFrom: { fieldRef: { fieldPath: spec.nodeName } }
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
        - { name: manifests, mountPath: /etc/kubernetes/manifests }
        - { name: resources, mountPath: /etc/kubernetes/static-pod-resources }
        - { name: locks, mountPath: /var/lock }
        - { name: pod-logs, mountPath: /var/log/pods, readOnly: true }
        - { name: kubeadm, mountPath: /etc/kubernetes/tmp, readOnly: true }
  volumes:
    - { name: manifests, hostPath: { path: /etc/kubernetes/manifests } }
    - { name: resources, hostPath: { path: /etc/kubernetes/static-pod-resources, type: DirectoryOrCreate } }
    - { name: locks, hostPath: { path: /var/lock } }
    - { name: pod-logs, hostPath: { path: /var/log/pods } }
    # Shows when `kubeadm upgrade` is at work.
    - { name: kubeadm, hostPath: { path: /etc/kubernetes/tmp, type: DirectoryOrCreate } }
