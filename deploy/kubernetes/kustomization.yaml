# Workers and the review app, for an existing Prefect server and buckets.
# docs/operations.md has the steps.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: fcluster
resources: [access.yaml, deploy-job.yaml, review.yaml, workers.yaml]

images:
  - {name: fcluster, newName: fcluster, newTag: 0.4.0-cpu}

# The jobs that the workers make refer to these by name, so the names get no hash.
generatorOptions: {disableNameSuffixHash: true}
configMapGenerator:
  - name: fcluster
    literals:
      - PREFECT_API_URL=http://prefect-server.prefect:4200/api
      - FCLUSTER_INBOX=s3://inbox
      - FCLUSTER_STORE=s3://store
      - FCLUSTER_REVIEW_URL=http://127.0.0.1:4300
  - name: fcluster-pools
    files: [cpu-pool.json, gpu-pool.json]
secretGenerator:
  - name: fcluster
    envs: [secrets.env]
