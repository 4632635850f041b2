//! Hadoop's files for a cluster on one machine.

use std::path::Path;

use super::cluster::HEDDLE;
use crate::case::xml;

/// Each NodeManager has an address of its own, and so a name and a rack.
const HOSTS: &str = "127.0.0.1 localhost\n127.0.0.11 nm1\n127.0.0.12 nm2\n127.0.0.13 nm3\n";
const RACKS: &str = "127.0.0.11 /left\n127.0.0.12 /right\n127.0.0.13 /right\n";

const LOG: &str = "log4j.rootLogger=INFO,e
log4j.appender.e=org.apache.log4j.ConsoleAppender
log4j.appender.e.target=System.err
log4j.appender.e.layout=org.apache.log4j.PatternLayout
log4j.appender.e.layout.ConversionPattern=%d{ABSOLUTE} %p %c{1} %m%n
";

/// Each file's name and text. `${nm}` and the like are a process's own properties.
pub(super) fn files(folder: &Path, class_path: &str, more: &str) -> Vec<(&'static str, String)> {
    let folder = folder.display();
    let class_path = class_path.replace(':', ",");
    let core = format!(
        "fs.defaultFS=file:///; hadoop.tmp.dir={folder}/tmp; \
         hadoop.user.group.static.mapping.overrides=olga=ops;sam=students;alice=;mallory=;carol=; \
         net.topology.node.switch.mapping.impl=org.apache.hadoop.net.TableMapping; \
         net.topology.table.file.name={folder}/racks; ipc.client.connect.retry.interval=100"
    );
    let map_reduce = format!(
        "mapreduce.framework.name=yarn; yarn.app.mapreduce.am.staging-dir={folder}/staging; \
         mapreduce.application.classpath={class_path}; mapreduce.jobhistory.address=; \
         yarn.app.mapreduce.am.resource.mb=512; yarn.app.mapreduce.am.command-opts=-Xmx400m; \
         mapreduce.map.memory.mb=512; mapreduce.reduce.memory.mb=512; mapreduce.task.io.sort.mb=16; \
         mapreduce.shuffle.port=0; mapreduce.map.speculative=false; mapreduce.reduce.speculative=false; \
         yarn.app.mapreduce.am.scheduler.heartbeat.interval-ms=200; mapreduce.client.completion.pollinterval=200"
    );
    let heddle = format!(
        "yarn.resourcemanager.scheduler.class=heddle.yarn.HeddleScheduler; \
         yarn.resourcemanager.scheduler.monitor.enable=true; \
         yarn.heddle.arguments=--listen=0.0.0.0:7340,--no-tls; \
         yarn.heddle.command={HEDDLE}; yarn.heddle.files={folder}/heddle.yaml"
    );
    let manager = format!(
        "yarn.resourcemanager.hostname=localhost; yarn.scheduler.minimum-allocation-mb=128; \
         yarn.resourcemanager.nodemanagers.heartbeat-interval-ms=200; \
         yarn.resourcemanager.connect.retry-interval.ms=500; yarn.node-labels.enabled=true; \
         yarn.node-labels.fs-store.root-dir=file://{folder}/labels; \
         yarn.node-attribute.fs-store.root-dir=file://{folder}/attributes; \
         yarn.resourcemanager.placement-constraints.handler=scheduler; \
         yarn.resourcemanager.recovery.enabled=true; \
         yarn.resourcemanager.fs.state-store.uri=file://{folder}/state; \
         yarn.resourcemanager.work-preserving-recovery.scheduling-wait-ms=3000; \
         yarn.application.classpath={class_path}"
    );
    let node = format!(
        "yarn.nodemanager.hostname=${{nm}}; yarn.nodemanager.address=${{nm}}:8041; \
         yarn.nodemanager.local-dirs={folder}/${{nm}}/local; yarn.nodemanager.log-dirs={folder}/${{nm}}/logs; \
         yarn.nodemanager.resource.memory-mb=2048; yarn.nodemanager.resource.cpu-vcores=16; \
         yarn.nodemanager.vmem-check-enabled=false; yarn.nodemanager.pmem-check-enabled=false; \
         yarn.nodemanager.container-monitor.enabled=false; yarn.nodemanager.delete.debug-delay-sec=3600; \
         yarn.nodemanager.disk-health-checker.enable=false; yarn.nodemanager.aux-services=mapreduce_shuffle; \
         yarn.nodemanager.env-whitelist=JAVA_HOME,JAVA_TOOL_OPTIONS,HADOOP_HOME,PATH,LANG"
    );
    vec![
        ("hosts", HOSTS.into()),
        ("racks", RACKS.into()),
        ("log4j.properties", LOG.into()),
        ("core-site.xml", xml(&core)),
        ("mapred-site.xml", xml(&map_reduce)),
        ("yarn-site.xml", xml(&[&heddle, &manager, &node, more].join("; "))),
        (
            "resource-types.xml",
            xml("yarn.resource-types=yarn.io/gpu,example.com/scratch; \
                 yarn.resource-types.example.com/scratch.units=Gi"),
        ),
    ]
}

/// A NodeManager's `node-resources.xml`.
pub(super) fn node_resources(gpus: u32, scratch: u32) -> String {
    xml(&format!(
        "yarn.nodemanager.resource-type.yarn.io/gpu={gpus}; \
         yarn.nodemanager.resource-type.example.com/scratch={scratch}Gi"
    ))
}
