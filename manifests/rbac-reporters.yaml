# What the optional flags need on top of rbac.yaml. Keep the rules that you use, and put in your own names.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: { name: startup-monitor-reporters, namespace: openshift-kube-apiserver }
rules:
  # --report-to
  - { apiGroups: [example.com], resources: [operands/status], resourceNames: [my-operand], verbs: [patch] }
  # --operator-condition, and the hold command
  - {
      apiGroups: [operators.coreos.com],
      resources: [operatorconditions],
      resourceNames: [my-operator],
      verbs: [get, patch],
    }
  # --active-service
  - { apiGroups: [""], resources: [services], resourceNames: [my-service], verbs: [get, patch] }
  - { apiGroups: [""], resources: [pods], verbs: [list] }
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: { name: startup-monitor-reporters, namespace: openshift-kube-apiserver }
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: Role, name: startup-monitor-reporters }
subjects:
  - { kind: ServiceAccount, name: startup-monitor, namespace: openshift-kube-apiserver }
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: { name: startup-monitor-topology }
rules:
  # install --startup-monitor=auto
  - { apiGroups: [config.openshift.io], resources: [infrastructures], resourceNames: [cluster], verbs: [get] }
  - { apiGroups: [""], resources: [nodes], verbs: [list] }
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: { name: startup-monitor-topology }
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: startup-monitor-topology }
subjects:
  - { kind: ServiceAccount, name: startup-monitor, namespace: openshift-kube-apiserver }
