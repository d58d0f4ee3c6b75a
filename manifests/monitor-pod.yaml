# The monitor's pod, as a template for an installer. `startup-monitor install` fills it in; another installer replaces
# the words in capitals, and writes it to the manifests folder before the operand's manifest.
apiVersion: v1
kind: Pod
metadata:
  name: TARGET_NAME-startup-monitor
  namespace: TARGET_NAMESPACE
  labels:
    revision: "REVISION"
spec:
  hostNetwork: true
  priorityClassName: system-node-critical
  terminationGracePeriodSeconds: 5
  tolerations:
    - operator: Exists
  containers:
    - name: startup-monitor
      image: MONITOR_IMAGE
      imagePullPolicy: IfNotPresent
      command: [startup-monitor]
      args:
        - --target-name=TARGET_NAME
        - --revision=REVISION
        - --node-name=NODE_NAME
        - --fallback-timeout-duration=300s
      terminationMessagePolicy: FallbackToLogsOnError
      resources:
        requests: { cpu: 5m, memory: 64Mi }
      securityContext:
        runAsUser: 0
        allowPrivilegeEscalation: false
        readOnlyRootFilesystem: true
        # To replace files of another user, as on Kubespray, and keep their owner.
        capabilities: { drop: [ALL], add: [CHOWN, DAC_OVERRIDE] }
        seccompProfile: { type: RuntimeDefault }
        # SELinux keeps an ordinary container from the host's files. Other nodes ignore this.
        seLinuxOptions: { type: spc_t }
      volumeMounts:
        - { name: manifests, mountPath: /etc/kubernetes/manifests }
        - { name: resources, mountPath: /etc/kubernetes/static-pod-resources }
        - { name: locks, mountPath: /var/lock }
        - { name: pod-logs, mountPath: /var/log/pods, readOnly: true }
  volumes:
    - { name: manifests, hostPath: { path: /etc/kubernetes/manifests } }
    - { name: resources, hostPath: { path: /etc/kubernetes/static-pod-resources, type: DirectoryOrCreate } }
    - { name: locks, hostPath: { path: /var/lock } }
    - { name: pod-logs, hostPath: { path: /var/log/pods } }
