# The deployments. `fcluster deploy` makes their work pools, and then gives this file to
# `prefect deploy`. The code is installed on the workers, so there is nothing to pull.
name: fcluster
pull: []

definitions:
  job: &job
    env:
      # Otherwise Kubernetes' worker has an evicted run scheduled again, even a correction.
      PREFECT_FLOW_RUN_EXECUTE_SIGTERM_BEHAVIOR: crash
  common: &common
    name: fcluster
    tags: [fcluster]
    parameters:
      store: "{{ $FCLUSTER_STORE }}"
  operator: &operator
    <<: *common
    tags: [fcluster, operator]
  # A run that waits for others must not take their place, nor that of a scan or a correction.
  waiting: &waiting {name: cpu, work_queue_name: waiting, job_variables: *job}
  brief: &brief {name: cpu, work_queue_name: brief, job_variables: *job}
  # Only a Kubernetes pool reads `cpus` and `memory`.
  tracking: &tracking
    name: cpu
    work_queue_name: default
    job_variables: {<<: *job, cpus: "2", memory: 4Gi}
  # `--track-on gpu` puts this in its place.
  gpu-tracking:
    name: gpu
    work_queue_name: default
    job_variables: {<<: *job, cpus: "8", memory: 12Gi}
  learning: &learning {name: gpu, work_queue_name: default, job_variables: *job}

deployments:
  # What operators start by hand. The UI sorts by name, so the numbers put these first.
  - <<: *operator
    name: 1 Add episodes
    entrypoint: fcluster_flows.ingest.ingest
    work_pool: *waiting
  - <<: *operator
    name: 2 Name a person
    entrypoint: fcluster_flows.corrections.name_person
    work_pool: *brief
  - <<: *operator
    name: 3 Merge people
    entrypoint: fcluster_flows.corrections.merge_people
    work_pool: *brief
  - <<: *operator
    name: 4 Undo the last correction
    entrypoint: fcluster_flows.corrections.undo_correction
    work_pool: *brief
  - <<: *operator
    name: 5 Recluster a series
    entrypoint: fcluster_flows.cluster.cluster_series
    work_pool: *learning
  - <<: *operator
    name: 6 Export
    entrypoint: fcluster_flows.export.export
    work_pool: *tracking

  # Programs, and runs that call others, start a flow as FLOW/fcluster.
  - <<: *common
    entrypoint: fcluster_flows.scan.scan_inbox
    work_pool: *brief
    parameters:
      inbox: "{{ $FCLUSTER_INBOX }}"
      store: "{{ $FCLUSTER_STORE }}"
    schedules:
      - {slug: scan, interval: 60}
    # Scans may overlap safely. With two places, one that was killed holds up no other.
    concurrency_limit: {limit: 2, collision_strategy: CANCEL_NEW, grace_period_seconds: 60}
  - {<<: *common, entrypoint: fcluster_flows.ingest.ingest, work_pool: *waiting}
  - {<<: *common, entrypoint: fcluster_flows.episode.track_episode, work_pool: *tracking}
  - {<<: *common, entrypoint: fcluster_flows.repair.repair_series, work_pool: *tracking}
  - {<<: *common, entrypoint: fcluster_flows.episode.embed_episode, work_pool: *learning}
  - {<<: *common, entrypoint: fcluster_flows.cluster.cluster_series, work_pool: *learning}
  - {<<: *common, entrypoint: fcluster_flows.metric.train_metric, work_pool: *learning}
  - {<<: *common, entrypoint: fcluster_flows.metric.verify, work_pool: *brief}
  - {<<: *common, entrypoint: fcluster_flows.corrections.name_person, work_pool: *brief}
  - {<<: *common, entrypoint: fcluster_flows.corrections.name_from_photographs, work_pool: *brief}
  - {<<: *common, entrypoint: fcluster_flows.corrections.merge_people, work_pool: *brief}
  - {<<: *common, entrypoint: fcluster_flows.corrections.move_tubes, work_pool: *brief}
  - {<<: *common, entrypoint: fcluster_flows.corrections.confirm_tubes, work_pool: *brief}
  - {<<: *common, entrypoint: fcluster_flows.corrections.tell_apart, work_pool: *brief}
  - {<<: *common, entrypoint: fcluster_flows.corrections.hide_person, work_pool: *brief}
  - {<<: *common, entrypoint: fcluster_flows.corrections.undo_correction, work_pool: *brief}
  - {<<: *common, entrypoint: fcluster_flows.corrections.redo_correction, work_pool: *brief}
  - {<<: *common, entrypoint: fcluster_flows.corrections.remove_episode, work_pool: *brief}
  - {<<: *common, entrypoint: fcluster_flows.corrections.forget_person, work_pool: *brief}
  - {<<: *common, entrypoint: fcluster_flows.corrections.name_from_csv, work_pool: *brief}
  - {<<: *common, entrypoint: fcluster_flows.corrections.set_scenes, work_pool: *brief}
  - {<<: *common, entrypoint: fcluster_flows.actors.link_actor, work_pool: *brief}
  - {<<: *common, entrypoint: fcluster_flows.actors.unlink_actor, work_pool: *brief}
  - {<<: *common, entrypoint: fcluster_flows.actors.suggest_actors, work_pool: *brief}
  - {<<: *common, entrypoint: fcluster_flows.actors.edit_actor, work_pool: *brief}
  - {<<: *common, entrypoint: fcluster_flows.actors.add_actor_photographs, work_pool: *brief}
  - {<<: *common, entrypoint: fcluster_flows.actors.forget_actor, work_pool: *brief}
  - {<<: *common, entrypoint: fcluster_flows.export.export, work_pool: *tracking}
