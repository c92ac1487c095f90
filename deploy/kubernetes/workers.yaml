# Each turns its pool's runs into Kubernetes jobs, and needs no GPU itself.
# Without --type, a worker that starts before its pool is made does the runs in its own pod.
apiVersion: apps/v1
kind: Deployment
metadata: {name: fcluster-cpu-worker}
spec:
  selector: {matchLabels: {app: fcluster-cpu-worker}}
  template:
    metadata: {labels: {app: fcluster-cpu-worker}}
    spec:
      serviceAccountName: fcluster-worker
      securityContext: {runAsNonRoot: true, seccompProfile: {type: RuntimeDefault}}
      containers:
        - name: worker
          image: fcluster
          args: [prefect, worker, start, --pool, cpu, --type, kubernetes, --no-create-pool-if-not-found, --install-policy, never]
          envFrom: [{configMapRef: {name: fcluster}}, {secretRef: {name: fcluster}}]
          env:
            - {name: PREFECT_INTEGRATIONS_KUBERNETES_OBSERVER_NAMESPACES, value: fcluster}
            # Without these four, the worker writes the password or the key into every job's manifest.
            - {name: PREFECT_INTEGRATIONS_KUBERNETES_WORKER_API_AUTH_STRING_SECRET_NAME, value: fcluster}
            - {name: PREFECT_INTEGRATIONS_KUBERNETES_WORKER_API_AUTH_STRING_SECRET_KEY, value: PREFECT_API_AUTH_STRING}
            - {name: PREFECT_INTEGRATIONS_KUBERNETES_WORKER_API_KEY_SECRET_NAME, value: fcluster}
            - {name: PREFECT_INTEGRATIONS_KUBERNETES_WORKER_API_KEY_SECRET_KEY, value: PREFECT_API_KEY}
          resources: {requests: {cpu: 250m, memory: 512Mi}, limits: {memory: 1Gi}}
          securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: fcluster-gpu-worker}
spec:
  selector: {matchLabels: {app: fcluster-gpu-worker}}
  template:
    metadata: {labels: {app: fcluster-gpu-worker}}
    spec:
      serviceAccountName: fcluster-worker
      securityContext: {runAsNonRoot: true, seccompProfile: {type: RuntimeDefault}}
      containers:
        - name: worker
          image: fcluster
          args: [prefect, worker, start, --pool, gpu, --type, kubernetes, --no-create-pool-if-not-found, --install-policy, never]
          envFrom: [{configMapRef: {name: fcluster}}, {secretRef: {name: fcluster}}]
          env:
            - {name: PREFECT_INTEGRATIONS_KUBERNETES_OBSERVER_NAMESPACES, value: fcluster}
            # Without these four, the worker writes the password or the key into every job's manifest.
            - {name: PREFECT_INTEGRATIONS_KUBERNETES_WORKER_API_AUTH_STRING_SECRET_NAME, value: fcluster}
            - {name: PREFECT_INTEGRATIONS_KUBERNETES_WORKER_API_AUTH_STRING_SECRET_KEY, value: PREFECT_API_AUTH_STRING}
            - {name: PREFECT_INTEGRATIONS_KUBERNETES_WORKER_API_KEY_SECRET_NAME, value: fcluster}
            - {name: PREFECT_INTEGRATIONS_KUBERNETES_WORKER_API_KEY_SECRET_KEY, value: PREFECT_API_KEY}
          resources: {requests: {cpu: 250m, memory: 512Mi}, limits: {memory: 1Gi}}
          securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
