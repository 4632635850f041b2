# Two pods that start together on different nodes, find each other in /etc/heddle/app.json, and start
# again after a reclaim.
apiVersion: batch/v1
kind: Job
metadata: {name: train}
spec:
  completionMode: Indexed
  completions: 2
  parallelism: 2
  backoffLimit: 1
  # Without this, each evicted pod would use up one of the Job's retries.
  podFailurePolicy:
    rules: [{action: Ignore, onPodConditions: [{type: DisruptionTarget}]}]
  template:
    metadata:
      labels: {heddle/job: train, heddle/gang-size: "2"}
      annotations: {heddle/require: "count(main, node) == 0"}
    spec:
      schedulerName: heddle
      restartPolicy: Never
      containers:
        - name: main
          image: busybox:1.36
          command:
            - sh
            - -c
            - |
              trap 'exit 143' TERM
              until [ "$(grep -o '"address":"[^"]*"' /etc/heddle/app.json | wc -l)" -ge 2 ]; do sleep 1; done
              cat /etc/heddle/app.json
              sleep 120 & wait
          resources: {requests: {cpu: 1}}
          volumeMounts: [{name: peers, mountPath: /etc/heddle}]
      volumes: [{name: peers, configMap: {name: heddle-job-train}}]
