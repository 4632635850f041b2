package heddle;

import java.io.ByteArrayInputStream;
import java.io.IOException;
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
import org.apache.hadoop.yarn.server.resourcemanager.scheduler.AbstractYarnScheduler;
import org.apache.hadoop.yarn.server.resourcemanager.scheduler.QueueMetrics;

/** A ResourceManager that opens no port, and whose nodes heartbeat as fast as it can answer. */
final class Cluster implements AutoCloseable {
  /**
   * One line of output.
   *
   * @param millis what the scheduler has taken, as its {@link Contender} counts it
   * @param cpuMillis the same, in CPU time
   */
  record Outcome(Map<String, Placed> jobs, double millis, double cpuMillis) {}

  /** It has a queue and its containers by node, or else a refusal. */
  record Placed(String queue, Map<String, Integer> nodes, String refusal) {}

  private final Case question;
  private final Path folder = Files.createTempDirectory("yarn-peer");
  private final List<RMNode> nodes = new ArrayList<>();
  private final Contender contender;
  private MockRM manager;

  Cluster(Case question) throws IOException {
    this.question = question;
    contender =
        question.heddle() == null ? new Capacity(question) : new PlugIn(question.heddle(), folder);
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
      contender.allocate(manager, nodes);
    }
    running.forEach((name, app) -> jobs.put(name, placed(app)));
    return new Outcome(jobs, contender.millis, contender.cpuMillis);
  }

  private void start() throws IOException {
    var conf = new YarnConfiguration();
    conf.addResource(new ByteArrayInputStream(question.config().getBytes(StandardCharsets.UTF_8)));
    contender.configure(conf);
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
    List<NodeLabel> labels = new ArrayList<>();
    question
        .labels()
        .forEach((name, isExclusive) -> labels.add(NodeLabel.newInstance(name, isExclusive)));
    manager.getRMContext().getNodeLabelManager().addToCluserNodeLabels(labels);
  }

  private void add(Case.Node node) throws Exception {
    Racks.BY_HOST.put(node.name(), node.rack());
    var context = manager.getRMContext();
    if (node.label() != null) {
      context
          .getNodeLabelManager()
          .addLabelsToNode(Map.of(NodeId.newInstance(node.name(), 0), Set.of(node.label())));
    }
    final NodeId id =
        manager
            .registerNode(node.name() + ":8041", Resource.newInstance(node.memory(), node.vcores()))
            .getNodeId();
    Set<NodeAttribute> attributes = new HashSet<>();
    node.attributes()
        .forEach(
            (key, value) ->
                attributes.add(NodeAttribute.newInstance(key, NodeAttributeType.STRING, value)));
    if (!attributes.isEmpty()) {
      context.getNodeAttributesManager().addNodeAttributes(Map.of(node.name(), attributes));
    }
    manager.drainEvents();
    nodes.add(context.getRMNodes().get(id));
  }

  private RMApp submit(Case.Job job) throws Exception {
    var id = manager.getNewAppId().getApplicationId();
    var submission = SubmitApplicationRequest.newInstance(Requests.application(id, job));
    // MockRM's own way to submit would replace the user's groups.
    UserGroupInformation.createRemoteUser(job.user())
        .doAs(
            (PrivilegedExceptionAction<?>)
                () -> manager.getClientRMService().submitApplication(submission));
    RMApp app = manager.getRMContext().getRMApps().get(id);
    manager.drainEvents();
    if (app.getState() != RMAppState.ACCEPTED) {
      throw new YarnException(app.getDiagnostics().toString());
    }
    var master =
        new MockAM(manager.getRMContext(), manager.getApplicationMasterService(), attempt(app));
    master.registerAppAttempt();
    contender.ask(master, Requests.of(job));
    return app;
  }

  private Placed placed(RMApp app) {
    var scheduler = (AbstractYarnScheduler<?, ?>) manager.getResourceScheduler();
    var attempt = scheduler.getApplicationAttempt(attempt(app));
    Map<String, Integer> counts = new TreeMap<>();
    attempt
        .getLiveContainers()
        .forEach(it -> counts.merge(it.getAllocatedNode().getHost(), 1, Integer::sum));
    return new Placed(contender.queueOf(attempt), counts, null);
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
