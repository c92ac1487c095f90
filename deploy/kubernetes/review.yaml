# The review app. Reach it by `kubectl port-forward`, or put an Ingress with TLS before the Service.
apiVersion: apps/v1
kind: Deployment
metadata: {name: fcluster-review}
spec:
  selector: {matchLabels: {app: fcluster-review}}
  template:
    metadata: {labels: {app: fcluster-review}}
    spec:
      automountServiceAccountToken: false
      securityContext: {runAsNonRoot: true, seccompProfile: {type: RuntimeDefault}}
      containers:
        - name: review
          image: fcluster
          args: [fcluster, review, --host, 0.0.0.0, --port, "4300"]
          envFrom: [{configMapRef: {name: fcluster}}, {secretRef: {name: fcluster}}]
          env: [{name: FCLUSTER_CORES, valueFrom: {resourceFieldRef: {resource: requests.cpu}}}]
          ports: [{name: http, containerPort: 4300}]
          readinessProbe: {httpGet: {path: /healthz, port: http}}
          resources: {requests: {cpu: "1", memory: 2Gi}, limits: {memory: 4Gi}}
          securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
---
# Kubernetes gives every pod variables that are named after each Service. So this one's name must
# not start with "fcluster", or they would be taken for settings.
apiVersion: v1
kind: Service
metadata:
  name: review
  # GKE's Ingress takes its check from the readiness probe, and AWS's from this.
  annotations: {alb.ingress.kubernetes.io/healthcheck-path: /healthz}
spec:
  selector: {app: fcluster-review}
  ports: [{name: http, port: 4300, targetPort: http}]
