apiVersion: v1
kind: Namespace
metadata:
  name: fcluster
  labels: {pod-security.kubernetes.io/enforce: restricted}
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: fcluster-worker}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: fcluster-worker}
rules:
  - {apiGroups: [batch], resources: [jobs], verbs: [create, delete, get, list, watch]}
  - {apiGroups: [""], resources: [pods, pods/log], verbs: [get, list, watch]}
  - {apiGroups: [""], resources: [events], verbs: [create, get, list, watch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: fcluster-worker}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: fcluster-worker}
subjects:
  - {kind: ServiceAccount, name: fcluster-worker}
