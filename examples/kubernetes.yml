# Watches the agent every hour, in a pod with no lasting disk. The store goes from run to run in a
# private bucket, which rclone reaches. Build the image from your project's directory:
#
#   FROM python:3.12-slim
#   RUN apt-get update && apt-get install -y --no-install-recommends rclone
#   COPY dedrift-clone /opt/dedrift-clone
#   RUN pip install /opt/dedrift-clone
#   COPY dedrift.toml canaries.yaml /project/
#
# secrets.env holds MY_API_KEY, DEDRIFT_WEBHOOK and rclone's settings for the remote `bucket`, such
# as RCLONE_CONFIG_BUCKET_TYPE=s3. Write its values without quotes.
#
#   kubectl apply -f kubernetes.yml
#   kubectl -n dedrift create secret generic dedrift --from-env-file=secrets.env
#
# To acknowledge an incident, run the same job with another ACTION. `accept` and `undo` work alike.
#
#   kubectl -n dedrift create job ack-inc-1 --from=cronjob/dedrift --dry-run=client -o yaml |
#     kubectl set env --local -f - -o yaml ACTION=ack INCIDENT=INC-1 REASON='On it' BY="$USER" |
#     kubectl -n dedrift create -f -
apiVersion: v1
kind: Namespace
metadata:
  name: dedrift
---
# One pod at a time, jobs made by hand included, or the later would upload over the earlier's work.
apiVersion: v1
kind: ResourceQuota
metadata:
  name: one-pod
  namespace: dedrift
spec:
  hard:
    pods: "1"
---
apiVersion: batch/v1
kind: CronJob
metadata:
  name: dedrift
  namespace: dedrift
spec:
  schedule: "7 * * * *"
  concurrencyPolicy: Forbid
  jobTemplate:
    spec:
      backoffLimit: 0 # drift exits 2, which is no reason to pay for the calls again
      activeDeadlineSeconds: 7200
      template:
        spec:
          restartPolicy: Never
          automountServiceAccountToken: false
          securityContext:
            runAsNonRoot: true
            runAsUser: 1000
          volumes:
            - name: work
              emptyDir: {}
          containers:
            - name: dedrift
              image: registry.example.com/my-agent-monitor:1
              workingDir: /work
              volumeMounts:
                - name: work
                  mountPath: /work
              envFrom:
                - secretRef:
                    name: dedrift
              env:
                - name: REMOTE
                  value: bucket:my-bucket/my-agent
                - name: ACTION
                  value: monitor
              command: [/bin/sh, -ec]
              args:
                - |
                  cp -R /project/. .
                  # A bucket that cannot be read ends the job here, so its store is never replaced.
                  rclone mkdir "$REMOTE"
                  rclone copy "$REMOTE" . --include /store.db
                  dedrift restore store.db --if-exists
                  code=0
                  set -- --reason "$REASON" --by "$BY" -- "$INCIDENT"
                  case $ACTION in
                    monitor) dedrift monitor --repetitions 2 || code=$? ;;
                    ack) dedrift incident ack "$@" ;;
                    accept) dedrift incident accept "$@" ;;
                    undo) dedrift incident undo "$@" ;;
                    *) echo "ACTION must be monitor, ack, accept or undo." >&2; exit 1 ;;
                  esac
                  dedrift backup store.db
                  rclone copyto store.db "$REMOTE/store.db" --ignore-times
                  exit "$code"
