apiVersion: batch/v1
kind: Job
metadata: {name: fcluster-deploy}
spec:
  ttlSecondsAfterFinished: 600 # so that the next `kubectl apply` runs it again
  template:
    spec:
      restartPolicy: OnFailure
      automountServiceAccountToken: false
      securityContext: {runAsNonRoot: true, seccompProfile: {type: RuntimeDefault}}
      containers:
        - name: deploy
          image: fcluster
          args: [fcluster, deploy, --kubernetes, /pools]
          envFrom: [{configMapRef: {name: fcluster}}, {secretRef: {name: fcluster}}]
          volumeMounts: [{name: pools, mountPath: /pools}]
          resources: {requests: {cpu: 500m, memory: 2Gi}, limits: {memory: 2Gi}}
          securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
      volumes: [{name: pools, configMap: {name: fcluster-pools}}]
