apiVersion: apps/v1
kind: Deployment
metadata: {name: heddle, namespace: heddle}
spec:
  replicas: 2
  # Only the leader listens, and so is ready. A rolling update would wait for the standby for ever.
  strategy: {type: Recreate}
  selector:
    matchLabels: {app.kubernetes.io/name: heddle}
  template:
    metadata:
      labels: {app.kubernetes.io/name: heddle}
    spec:
      serviceAccountName: heddle
      priorityClassName: system-cluster-critical
      # No node is trusted until it has attested to Heddle.
      tolerations: [{key: heddle/untrusted, operator: Exists}]
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app.kubernetes.io/name: heddle}
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: heddle
          image: heddle
          args:
            - kube
            - /etc/heddle/cluster.yaml
            - --listen=0.0.0.0:7340
            - --tls-cert=/etc/heddle-tls/tls.crt
            - --tls-key=/etc/heddle-tls/tls.key
            - --log-format=json
          env:
            - {name: HEDDLE_CACHE, value: /tmp/cache}
            - {name: DOCKER_CONFIG, value: /etc/heddle-registry}
          ports: [{name: https, containerPort: 7340}]
          readinessProbe:
            httpGet: {path: /readyz, port: https, scheme: HTTPS}
            periodSeconds: 2
          resources: {requests: {cpu: 250m, memory: 256Mi}}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: config, mountPath: /etc/heddle, readOnly: true}
            - {name: tls, mountPath: /etc/heddle-tls, readOnly: true}
            - {name: registry, mountPath: /etc/heddle-registry, readOnly: true}
            - {name: scratch, mountPath: /tmp}
      volumes:
        - {name: config, configMap: {name: heddle}}
        - {name: tls, secret: {secretName: heddle-tls}}
        # A login for policies in a private registry.
        - name: registry
          secret:
            secretName: heddle-registry
            optional: true
            items: [{key: .dockerconfigjson, path: config.json}]
        - {name: scratch, emptyDir: {}}
---
apiVersion: v1
kind: Service
metadata: {name: heddle, namespace: heddle}
spec:
  selector: {app.kubernetes.io/name: heddle}
  ports: [{name: https, port: 7340, targetPort: https}]
