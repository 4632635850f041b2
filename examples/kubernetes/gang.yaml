# Two pods that start together, on different nodes, and find each other in /etc/heddle/app.json.
apiVersion: batch/v1
kind: Job
metadata: {name: train}
spec:
  completionMode: Indexed
  completions: 2
  parallelism: 2
  template:
    metadata:
      labels: {heddle/job: train, heddle/gang-size: "2"}
      annotations: {heddle/require: "count(main, node) == 0"}
    spec:
      schedulerName: heddle
      restartPolicy: Never
      containers:
        - name: main
          image: busybox
          command: [sh, -c, "sleep 120; cat /etc/heddle/app.json"]
          resources: {requests: {cpu: 1}}
          volumeMounts: [{name: peers, mountPath: /etc/heddle}]
      volumes: [{name: peers, configMap: {name: heddle-job-train}}]
