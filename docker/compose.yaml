# Prefect on PostgreSQL, SeaweedFS, both workers and the review app, on one machine.
# docs/operations.md says how to make the passwords in .env, without which nothing starts.
# Only loopback ports are published.
name: fcluster

x-s3: &s3
  AWS_ACCESS_KEY_ID: fcluster
  AWS_SECRET_ACCESS_KEY: ${S3_SECRET:?put it in docker/.env}

x-client: &client
  <<: *s3
  AWS_ENDPOINT_URL: http://s3:8333
  AWS_DEFAULT_REGION: us-east-1
  no_proxy: &direct prefect,s3,127.0.0.1 # Docker passes the host's proxy on to its containers.
  FCLUSTER_REVIEW_URL: ${REVIEW_URL:-http://127.0.0.1:4300}
  PREFECT_API_URL: http://prefect:4200/api
  PREFECT_API_AUTH_STRING: admin:${PREFECT_PASSWORD:?put it in docker/.env}

# Only the service `prefect` builds this image. Two builds of one tag at once can fail.
x-fcluster: &fcluster
  image: fcluster:0.4.0-cpu
  pull_policy: never
  init: true
  environment: *client

services:
  postgres:
    image: postgres:18.6-alpine
    environment:
      POSTGRES_USER: prefect
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?put it in docker/.env}
    volumes: [postgres:/var/lib/postgresql]
    healthcheck:
      test: [CMD, pg_isready, --host=127.0.0.1, --port=5432]
      interval: 2s
      retries: 60
    restart: unless-stopped

  s3:
    image: chrislusf/seaweedfs:4.18
    # Only the S3 gateway asks for a key, so the other parts listen inside the container alone.
    command:
      - server
      - -dir=/data
      - -ip=127.0.0.1
      - -ip.bind=127.0.0.1
      - -master.telemetry=false
      - -master.volumePreallocate=false
      - -master.volumeSizeLimitMB=256
      - -volume.max=0
      - -s3
      - -s3.ip.bind=0.0.0.0
      - -s3.port=8333
      - -s3.port.iceberg=0
    environment: *s3
    ports: ["127.0.0.1:8333:8333"]
    volumes: [s3:/data]
    restart: unless-stopped

  prefect:
    <<: *fcluster
    build: {context: .., dockerfile: docker/Dockerfile, target: cpu}
    command: [prefect, server, start, --host, 0.0.0.0, --port, "4200"]
    environment:
      PREFECT_SERVER_DATABASE_CONNECTION_URL: postgresql+asyncpg://prefect:${POSTGRES_PASSWORD:?put it in docker/.env}@postgres:5432/prefect
      PREFECT_SERVER_API_AUTH_STRING: admin:${PREFECT_PASSWORD:?put it in docker/.env}
      PREFECT_API_AUTH_STRING: admin:${PREFECT_PASSWORD:?put it in docker/.env}
      PREFECT_SERVER_CORS_ALLOWED_ORIGINS: http://127.0.0.1:4200
      PREFECT_UI_API_URL: /api
      no_proxy: *direct
    ports: ["127.0.0.1:4200:4200"]
    healthcheck:
      test:
        - CMD
        - python
        - -c
        - import urllib.request as r; r.urlopen("http://127.0.0.1:4200/api/health")
      interval: 2s
      retries: 90
    depends_on:
      postgres: {condition: service_healthy}
    restart: unless-stopped

  buckets:
    <<: *fcluster
    command:
      - python
      - -c
      - import s3fs; [s3fs.S3FileSystem().makedirs(b, exist_ok=True) for b in ("inbox", "store")]
    depends_on: [s3]
    restart: on-failure:30 # until SeaweedFS is up

  deploy:
    <<: *fcluster
    command: [fcluster, deploy, --inbox, "s3://inbox", --store, "s3://store"]
    environment:
      <<: *client
      FCLUSTER_MODEL: ${MODEL:-}
      FCLUSTER_WEIGHTS: ${WEIGHTS:-}
      FCLUSTER_EVERY: ${EVERY:-}
      FCLUSTER_SETTLE: ${SETTLE:-}
      FCLUSTER_TRACK_ON: ${TRACK_ON:-}
    depends_on:
      prefect: {condition: service_healthy}
      buckets: {condition: service_completed_successfully}

  cpu-worker: &worker
    <<: *fcluster
    command: [fcluster, worker, cpu]
    depends_on:
      deploy: {condition: service_completed_successfully}
    restart: unless-stopped

  # On the CPU, unless compose.cuda.yaml is laid over this file.
  gpu-worker:
    <<: *worker
    command: [fcluster, worker, gpu, --device, cpu]

  # Without REVIEW_SECRET it makes one at each start, and logs a link that holds it.
  review:
    <<: *worker
    command: [fcluster, review, --store, "s3://store", --host, 0.0.0.0, --port, "4300"]
    environment:
      <<: *client
      FCLUSTER_REVIEW_SECRET: ${REVIEW_SECRET:-}
    ports: ["127.0.0.1:4300:4300"]

volumes:
  postgres:
  s3:
