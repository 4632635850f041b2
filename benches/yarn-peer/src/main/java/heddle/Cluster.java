package heddle;

import java.io.ByteArrayInputStream;
import java.io.IOException;
import java.lang.management.ManagementFactory;
import java.lang.reflect.UndeclaredThrowableException;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.security.PrivilegedExceptionAction;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.TreeMap;
import java.util.TreeSet;
import org.apache.hadoop.fs.FileUtil;
import org.apache.hadoop.metrics2.lib.DefaultMetricsSystem;
import org.apache.hadoop.security.Groups;
import org.apache.hadoop.security.UserGroupInformation;
import org.apache.hadoop.yarn.api.protocolrecords.SubmitApplicationRequest;
import org.apache.hadoop.yarn.api.records.ApplicationAttemptId;
import org.apache.hadoop.yarn.api.records.NodeAttribute;
import org.apache.hadoop.yarn.api.records.NodeAttributeType;
import org.apache.hadoop.yarn.api.records.NodeId;
import org.apache.hadoop.yarn.api.records.NodeLabel;
import org.apache.hadoop.yarn.api.records.Resource;
import org.apache.hadoop.yarn.conf.YarnConfiguration;
import org.apache.hadoop.yarn.exceptions.YarnException;
import org.apache.hadoop.yarn.server.resourcemanager.MockAM;
import org.apache.hadoop.yarn.server.resourcemanager.MockRM;
import org.apache.hadoop.yarn.server.resourcemanager.rmapp.RMApp;
import org.apache.hadoop.yarn.server.resourcemanager.rmapp.RMAppState;
import org.apache.hadoop.yarn.server.resourcemanager.rmnode.RMNode;
import org.apache.hadoop.yarn.server.resourcemanager.scheduler.QueueMetrics;
import org.apache.hadoop.yarn.server.resourcemanager.scheduler.capacity.AbstractCSQueue;
import org.apache.hadoop.yarn.server.resourcemanager.scheduler.capacity.CapacityScheduler;
import org.apache.hadoop.yarn.server.resourcemanager.scheduler.event.NodeUpdateSchedulerEvent;

/** A ResourceManager that opens no port, and whose nodes heartbeat as fast as it can answer. */
final class Cluster implements AutoCloseable {
  /**
   * @param millis of the heartbeats, up to the last round that has allocated anything
   * @param cpuMillis the same, in the CPU time of the whole process
   */
  record Outcome(Map<String, Placed> jobs, double millis, double cpuMillis) {}

  /** It has a queue and its containers by node, or else a refusal. */
  record Placed(String queue, Map<String, Integer> nodes, String refusal) {}

  private final Case question;
  private final Path folder = Files.createTempDirectory("yarn-peer");
  private final List<RMNode> unlabelled = new ArrayList<>();
  private final List<RMNode> all = new ArrayList<>();
  private MockRM manager;
  private CapacityScheduler scheduler;
  private double millis;
  private double cpuMillis;

  Cluster(Case question) throws IOException {
    this.question = question;
  }

  Outcome run() throws Exception {
    start();
    for (Case.Node node : question.nodes()) {
      add(node);
    }
    Map<String, Placed> jobs = new LinkedHashMap<>();
    Map<String, RMApp> running = new LinkedHashMap<>();
    for (int stage : new TreeSet<>(question.jobs().stream().map(Case.Job::stage).toList())) {
      for (Case.Job job : question.jobs().stream().filter(it -> it.stage() == stage).toList()) {
        try {
          running.put(job.name(), submit(job));
        } catch (YarnException | UndeclaredThrowableException refusal) {
          jobs.put(job.name(), new Placed(null, Map.of(), Peer.rootCause(refusal)));
        }
      }
      if (lends()) {
        // Otherwise the order of heartbeats would decide who borrows while there is room at home.
        settle(unlabelled);
      }
      settle(all);
    }
    running.forEach((name, app) -> jobs.put(name, placed(app)));
    return new Outcome(jobs, millis, cpuMillis);
  }

  private void start() throws IOException {
    var conf = new YarnConfiguration();
    conf.addResource(new ByteArrayInputStream(question.config().getBytes(StandardCharsets.UTF_8)));
    conf.set(YarnConfiguration.RM_SCHEDULER, CapacityScheduler.class.getName());
    conf.set("yarn.scheduler.capacity.schedule-asynchronously.enable", "false");
    conf.set(YarnConfiguration.NODE_LABELS_ENABLED, "true");
    conf.set(YarnConfiguration.RM_PLACEMENT_CONSTRAINTS_HANDLER, "scheduler");
    conf.set(YarnConfiguration.FS_NODE_ATTRIBUTE_STORE_ROOT_DIR, folder.toUri().toString());
    conf.set("net.topology.node.switch.mapping.impl", Racks.class.getName());
    conf.set("hadoop.security.token.service.use_ip", "false");
    conf.set("hadoop.security.group.mapping", "org.apache.hadoop.security.NullGroupsMapping");

    Groups.getUserToGroupsMappingServiceWithLoadedConfiguration(conf);
    UserGroupInformation.reset();
    DefaultMetricsSystem.setMiniClusterMode(true);
    QueueMetrics.clearQueueMetrics();
    manager = new MockRM(conf);
    manager.start();
    scheduler = (CapacityScheduler) manager.getResourceScheduler();
    List<NodeLabel> labels = new ArrayList<>();
    question.labels().forEach((name, isExclusive) -> labels.add(NodeLabel.newInstance(name, isExclusive)));
    manager.getRMContext().getNodeLabelManager().addToCluserNodeLabels(labels);
  }

  private void add(Case.Node node) throws Exception {
    Racks.BY_HOST.put(node.name(), node.rack());
    var context = manager.getRMContext();
    if (node.label() != null) {
      context.getNodeLabelManager().addLabelsToNode(Map.of(NodeId.newInstance(node.name(), 0), Set.of(node.label())));
    }
    NodeId id = manager.registerNode(node.name() + ":8041", Resource.newInstance(node.memory(), node.vcores())).getNodeId();
    Set<NodeAttribute> attributes = new HashSet<>();
    node.attributes().forEach((key, value) -> attributes.add(NodeAttribute.newInstance(key, NodeAttributeType.STRING, value)));
    if (!attributes.isEmpty()) {
      context.getNodeAttributesManager().addNodeAttributes(Map.of(node.name(), attributes));
    }
    manager.drainEvents();
    all.add(context.getRMNodes().get(id));
    if (node.label() == null) {
      unlabelled.add(context.getRMNodes().get(id));
    }
  }

  private RMApp submit(Case.Job job) throws Exception {
    var id = manager.getNewAppId().getApplicationId();
    var submission = SubmitApplicationRequest.newInstance(Requests.application(id, job));
    // MockRM's own way to submit would replace the user's groups.
    UserGroupInformation.createRemoteUser(job.user())
        .doAs((PrivilegedExceptionAction<?>) () -> manager.getClientRMService().submitApplication(submission));
    RMApp app = manager.getRMContext().getRMApps().get(id);
    manager.drainEvents();
    if (app.getState() != RMAppState.ACCEPTED) {
      throw new YarnException(app.getDiagnostics().toString());
    }
    var master = new MockAM(manager.getRMContext(), manager.getApplicationMasterService(), attempt(app));
    master.registerAppAttempt();
    master.allocate(Requests.of(job));
    return app;
  }

  private boolean lends() {
    return question.labels().containsValue(false);
  }

  private void settle(List<RMNode> nodes) {
    var system = ManagementFactory.getPlatformMXBean(com.sun.management.OperatingSystemMXBean.class);
    long began = System.nanoTime();
    long cpuBegan = system.getProcessCpuTime();
    // A request borrows once it has missed as many offers as there are nodes.
    int patience = lends() ? all.size() + 1 : 1;
    // The root's metrics would count the default partition alone.
    var root = (AbstractCSQueue) scheduler.getRootQueue();
    for (int quiet = 0; quiet <= patience && root.getQueueResourceUsage().getAllPending().getMemorySize() > 0; quiet++) {
      int before = root.getNumContainers();
      nodes.forEach(node -> scheduler.handle(new NodeUpdateSchedulerEvent(node)));
      if (root.getNumContainers() != before) {
        millis += (System.nanoTime() - began) / 1e6;
        cpuMillis += (system.getProcessCpuTime() - cpuBegan) / 1e6;
        began = System.nanoTime();
        cpuBegan = system.getProcessCpuTime();
        quiet = 0;
      }
    }
    manager.drainEvents();
  }

  private Placed placed(RMApp app) {
    var attempt = scheduler.getApplicationAttempt(attempt(app));
    Map<String, Integer> nodes = new TreeMap<>();
    attempt.getLiveContainers().forEach(it -> nodes.merge(it.getAllocatedNode().getHost(), 1, Integer::sum));
    return new Placed(attempt.getCSLeafQueue().getQueuePath(), nodes, null);
  }

  private static ApplicationAttemptId attempt(RMApp app) {
    return app.getCurrentAppAttempt().getAppAttemptId();
  }

  @Override
  public void close() {
    if (manager != null) {
      manager.stop();
    }
    FileUtil.fullyDelete(folder.toFile());
  }
}
