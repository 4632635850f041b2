//! Late volumes and devices, with Kubernetes' own controllers.

use serde_json::{Value, json};

use crate::cluster::{Cluster, merged, pod, text};
use crate::kubernetes::until;
use crate::sharing::lending;

const STORAGE: &str = "
apiVersion: storage.k8s.io/v1
kind: CSIDriver
metadata: {name: disk.example.com}
spec: {storageCapacity: true}
---
apiVersion: storage.k8s.io/v1
kind: StorageClass
metadata: {name: late}
provisioner: disk.example.com
volumeBindingMode: WaitForFirstConsumer
---
apiVersion: storage.k8s.io/v1
kind: CSIStorageCapacity
metadata: {name: b}
storageClassName: late
capacity: 5Gi
nodeTopology: {matchLabels: {kubernetes.io/hostname: b}}
---
apiVersion: storage.k8s.io/v1
kind: CSINode
metadata: {name: b}
spec: {drivers: [{name: disk.example.com, nodeID: b, allocatable: {count: 1}}]}
---
apiVersion: storage.k8s.io/v1
kind: VolumeAttachment
metadata: {name: left-over}
spec: {attacher: disk.example.com, nodeName: b, source: {persistentVolumeName: old}}
";

const DEVICES: &str = r#"
apiVersion: resource.k8s.io/v1
kind: DeviceClass
metadata: {name: gpu}
spec: {config: [{opaque: {driver: gpu.nvidia.com, parameters: {mode: fast}}}]}
---
apiVersion: resource.k8s.io/v1
kind: ResourceSlice
metadata: {name: p}
spec:
  driver: gpu.nvidia.com
  nodeName: p
  pool: {name: p, generation: 1, resourceSliceCount: 1}
  devices: [{name: small, capacity: {memory: {value: 16Gi}}}, {name: large, capacity: {memory: {value: 80Gi}}}]
---
apiVersion: resource.k8s.io/v1
kind: ResourceClaimTemplate
metadata: {name: large}
spec:
  spec:
    devices:
      requests:
        - name: r
          exactly:
            deviceClassName: gpu
            selectors: [{cel: {expression: 'device.capacity["gpu.nvidia.com"].memory.isGreaterThan(quantity("40Gi"))'}}]
"#;

fn with_scratch(name: &str, size: &str) -> Value {
    let spec = json!({"storageClassName": "late", "accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": size}}});
    let volume = json!({"name": "v", "ephemeral": {"volumeClaimTemplate": {"spec": spec}}});
    merged(pod(name, 1, ""), json!({"spec": {"volumes": [volume]}}))
}

#[test]
#[ignore = "needs etcd and Kubernetes"]
fn a_volume_is_made_where_there_is_capacity_and_an_owner_reclaims_a_device() {
    let cluster = Cluster::new(&lending("{from: pool, grace: 0s}"), "a=4 b=4 p=4:pool");
    let _controllers =
        cluster.controllers("persistentvolume-binder,ephemeral-volume,resourceclaim-controller");
    cluster.apply(STORAGE);
    cluster.create(with_scratch("huge", "9Gi"));
    cluster.expect_reason("huge", "no node has a free volume");
    cluster.remove("huge");
    cluster.create(with_scratch("db", "1Gi"));
    cluster.expect_reason("db", "attachable-volumes-csi-disk.example.com");
    cluster.kubectl(&["delete", "volumeattachment", "left-over"]);
    cluster.expect_reason("db", "is having its volume made");

    // As the provisioner does.
    let claim = cluster.get("/api/v1/namespaces/default/persistentvolumeclaims/db-v");
    assert_eq!(claim["metadata"]["annotations"]["volume.kubernetes.io/selected-node"], "b");
    let spec = json!({
        "storageClassName": "late", "accessModes": ["ReadWriteOnce"], "capacity": {"storage": "1Gi"},
        "csi": {"driver": "disk.example.com", "volumeHandle": "made"},
        "claimRef": {"namespace": "default", "name": "db-v", "uid": claim["metadata"]["uid"]},
    });
    cluster.send(
        "POST",
        "/api/v1/persistentvolumes",
        &json!({"metadata": {"name": "made"}, "spec": spec}),
    );
    cluster.expect("db@b");

    cluster.apply(DEVICES);
    let claims = json!({"spec": {"resourceClaims": [{"name": "gpu", "resourceClaimTemplateName": "large"}]}});
    cluster.create(merged(pod("guest", 1, ""), claims.clone()));
    cluster.expect("db@b guest@p");
    until("it is a loan of a GPU", || {
        cluster.ask(&["loans"])["items"][0]["resources"]["gpu"] == "1"
    });
    cluster.create(merged(pod("owner", 1, "partition=pool"), claims));
    cluster.expect("db@b guest@p! owner@");
    cluster.remove("guest");
    cluster.expect("db@b owner@p");
    let owner = cluster.pod("owner");
    let name = text(&owner["status"]["resourceClaimStatuses"][0]["resourceClaimName"]);
    let status =
        cluster.get(&format!("/apis/resource.k8s.io/v1/namespaces/default/resourceclaims/{name}"))
            ["status"]
            .take();
    assert_eq!(status["reservedFor"][0]["uid"], owner["metadata"]["uid"]);
    assert_eq!(status["allocation"]["devices"]["results"][0]["device"], "large");
    assert_eq!(
        status["allocation"]["devices"]["config"][0]["opaque"]["parameters"]["mode"],
        "fast"
    );
}
