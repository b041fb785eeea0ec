# A study as a KubeRay job. It has been checked against KubeRay's schema, and has never run. See docs/cluster.md.
apiVersion: v1
kind: ConfigMap
metadata:
  name: cil-bench-ray-home
data:
  # Ray probes cloud metadata addresses unless its home holds this file.
  ray_bootstrap_config.yaml: "{}"
---
apiVersion: ray.io/v1
kind: RayJob
metadata:
  name: cil-bench
spec:
  entrypoint: >-
    cil-bench run /data/spec.yaml --address auto --out s3://bucket/study
    --set resources.gpus=1 --set resources.wait_seconds=900
  # A new cluster continues from the bucket.
  backoffLimit: 3
  shutdownAfterJobFinishes: true
  rayClusterSpec:
    rayVersion: "2.61.0"
    authOptions: {mode: token}
    headGroupSpec:
      rayStartParams: {num-cpus: "0"}
      template:
        spec:
          containers:
            - name: head
              image: &image your-registry/cil-bench  # with cil-bench[s3] and ray[default], and /home/ray as its home
              env: &env
                - {name: RAY_USAGE_STATS_ENABLED, value: "0"}
                - {name: RAY_USAGE_STATS_REPORT_URL, value: disabled}
              envFrom: &credentials
                - secretRef: {name: cil-bench-s3}  # AWS_ACCESS_KEY_ID, AWS_SECRET_ACCESS_KEY and AWS_DEFAULT_REGION
              resources:
                limits: {cpu: "2", memory: 8Gi}
              volumeMounts:
                - &home {name: home, mountPath: /home/ray/ray_bootstrap_config.yaml, subPath: ray_bootstrap_config.yaml}
                - {name: data, mountPath: /data, readOnly: true}
          volumes:
            - &home-volume {name: home, configMap: {name: cil-bench-ray-home}}
            - {name: data, persistentVolumeClaim: {claimName: cil-bench-data}}  # the spec and the images
    workerGroupSpecs:
      - groupName: gpu
        replicas: 2
        minReplicas: 2
        maxReplicas: 2
        rayStartParams: {}
        template:
          spec:
            containers:
              - name: worker
                image: *image
                env: *env
                envFrom: *credentials
                resources:
                  limits: {cpu: "8", memory: 32Gi, nvidia.com/gpu: "1"}
                volumeMounts: [*home]
            volumes: [*home-volume]
