# The least that the monitor needs for its checks, its Events and its acknowledgement.
# Change the namespace to the operand's. rbac-reporters.yaml has what the reporting flags need on top.
apiVersion: v1
kind: ServiceAccount
metadata: { name: startup-monitor, namespace: openshift-kube-apiserver }
automountServiceAccountToken: false
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: { name: startup-monitor, namespace: openshift-kube-apiserver }
rules:
  - { apiGroups: [""], resources: [pods], verbs: [get, list] }
  - { apiGroups: [""], resources: [events], verbs: [create] }
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: { name: startup-monitor, namespace: openshift-kube-apiserver }
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: Role, name: startup-monitor }
subjects:
  - { kind: ServiceAccount, name: startup-monitor, namespace: openshift-kube-apiserver }
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: { name: startup-monitor }
rules:
  - { nonResourceURLs: [/healthz, /healthz/etcd, /readyz], verbs: [get] }
  - { apiGroups: [operator.openshift.io], resources: [kubeapiservers], resourceNames: [cluster], verbs: [get] }
  - {
      apiGroups: [operator.openshift.io],
      resources: [kubeapiservers/status],
      resourceNames: [cluster],
      verbs: [update],
    }
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: { name: startup-monitor }
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: startup-monitor }
subjects:
  - { kind: ServiceAccount, name: startup-monitor, namespace: openshift-kube-apiserver }
