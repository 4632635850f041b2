package heddle.yarn;

import com.fasterxml.jackson.databind.node.ArrayNode;
import java.util.ArrayList;
import java.util.Collection;
import java.util.Collections;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.TimeUnit;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.yarn.api.records.NodeAttribute;
import org.apache.hadoop.yarn.api.records.NodeId;
import org.apache.hadoop.yarn.api.records.NodeState;
import org.apache.hadoop.yarn.api.records.Resource;
import org.apache.hadoop.yarn.conf.YarnConfiguration;
import org.apache.hadoop.yarn.server.resourcemanager.rmcontainer.RMContainer;
import org.apache.hadoop.yarn.server.resourcemanager.rmcontainer.RMContainerEventType;
import org.apache.hadoop.yarn.server.resourcemanager.rmnode.RMNode;
import org.apache.hadoop.yarn.server.resourcemanager.scheduler.SchedulerUtils;
import org.apache.hadoop.yarn.server.resourcemanager.scheduler.event.NodeAddedSchedulerEvent;
import org.apache.hadoop.yarn.server.resourcemanager.scheduler.event.NodeResourceUpdateSchedulerEvent;

/** The NodeManagers. Hold the lock for all of it. */
final class Nodes {
  /**
   * A node takes no containers once it has missed three heartbeats, and has for so many seconds.
   */
  private static final int LEAST_SILENCE = 10;

  private final HeddleScheduler scheduler;
  private final Cluster cluster;
  private final boolean hasPortInName;
  private final long maxMissedSeconds;
  private final Map<String, Node> byId = new LinkedHashMap<>();
  private final Map<String, List<Node>> byHost = new HashMap<>();

  Nodes(HeddleScheduler scheduler, Cluster cluster, Configuration conf) {
    this.scheduler = scheduler;
    this.cluster = cluster;
    hasPortInName =
        conf.getBoolean(
            YarnConfiguration.RM_SCHEDULER_INCLUDE_PORT_IN_NODE_NAME,
            YarnConfiguration.DEFAULT_RM_SCHEDULER_USE_PORT_FOR_NODE_NAME);
    long heartbeat =
        conf.getLong(
            YarnConfiguration.RM_NM_HEARTBEAT_INTERVAL_MS,
            YarnConfiguration.DEFAULT_RM_NM_HEARTBEAT_INTERVAL_MS);
    maxMissedSeconds = Math.max(LEAST_SILENCE, TimeUnit.MILLISECONDS.toSeconds(3 * heartbeat));
  }

  Collection<Node> all() {
    return byId.values();
  }

  /** Null if it is gone. */
  Node get(String id) {
    return byId.get(id);
  }

  /** That of its node. */
  String labelOf(RMContainer container) {
    return scheduler.getSchedulerNode(container.getNodeId()).getPartition();
  }

  Resource totalOf(String label) {
    return cluster
        .context
        .getNodeLabelManager()
        .getResourceByLabel(label, scheduler.getClusterResource());
  }

  void add(NodeAddedSchedulerEvent event) {
    RMNode added = event.getAddedRMNode();
    NodeId id = added.getNodeID();
    remove(id);
    Node node = new Node(added, hasPortInName, cluster);
    // Its first report must have them, or a constraint such as `os!=windows` would pass for a
    // moment.
    node.updateNodeAttributes(
        cluster.context.getNodeAttributesManager().getAttributesForNode(id.getHost()).keySet());
    scheduler.getNodeTracker().addNode(node);
    byId.put(id.toString(), node);
    if (byHost.containsKey(id.getHost())) {
      // The host stands for one more node now, in requests and in blacklists.
      cluster.reportAsksAgain();
    }
    byHost.computeIfAbsent(id.getHost(), host -> new ArrayList<>()).add(node);
    cluster.context.getNodeLabelManager().activateNode(id, node.getTotalResource());
    cluster.changes.note(id);
    scheduler.recoverContainersOnNode(event.getContainerReports(), added);
  }

  void remove(NodeId id) {
    Node node = byId.remove(id.toString());
    if (node == null) {
      return;
    }
    for (RMContainer container : node.getCopiedListOfRunningContainers()) {
      scheduler.end(container, SchedulerUtils.LOST_CONTAINER, RMContainerEventType.KILL);
      node.releaseContainer(container.getContainerId(), true);
    }
    List<Node> neighbours = byHost.get(id.getHost());
    neighbours.remove(node);
    if (neighbours.isEmpty()) {
      byHost.remove(id.getHost());
    }
    cluster.context.getNodeLabelManager().deactivateNode(id);
    scheduler.getNodeTracker().removeNode(id);
    cluster.changes.note(id);
  }

  void resize(NodeResourceUpdateSchedulerEvent event) {
    scheduler.updateNodeResource(event.getRMNode(), event.getResourceOption());
    cluster.changes.note(event.getRMNode().getNodeID());
  }

  void label(NodeId id, Set<String> labels) {
    Node node = scheduler.getSchedulerNode(id);
    if (node == null) {
      return;
    }
    String before = node.getPartition();
    // The tracker lists nodes by label, and throws when it must remove one that has changed its
    // own.
    scheduler.getNodeTracker().removeNode(id);
    node.updateLabels(labels);
    scheduler.getNodeTracker().addNode(node);
    for (RMContainer container : node.getCopiedListOfRunningContainers()) {
      Attempt attempt = scheduler.getCurrentAttemptForContainer(container.getContainerId());
      if (attempt != null) {
        attempt.rebook(container, before, node.getPartition());
      }
    }
    cluster.changes.note(id);
  }

  void setAttributes(String host, Set<NodeAttribute> attributes) {
    for (Node node : byHost.getOrDefault(host, Collections.emptyList())) {
      node.updateNodeAttributes(attributes);
      cluster.changes.note(node.getNodeID());
    }
  }

  void hear(RMNode heard) {
    Node node = scheduler.getSchedulerNode(heard.getNodeID());
    if (node == null) {
      return;
    }
    final boolean wasPaused = node.isPaused();
    node.isHeard = true;
    node.isSilent = false;
    node.isDecommissioning = heard.getState() == NodeState.DECOMMISSIONING;
    if (node.isPaused() != wasPaused) {
      cluster.changes.note(node.getNodeID());
    }
  }

  /**
   * The ResourceManager takes ten minutes to give a node up, in which it would get container after
   * container. A second in which no node is heard counts against none, since the fault is then
   * here.
   */
  void passSecond() {
    if (all().stream().noneMatch(node -> node.isHeard)) {
      return;
    }
    for (Node node : all()) {
      node.missedSeconds = node.isHeard ? 0 : node.missedSeconds + 1;
      node.isHeard = false;
      if (node.missedSeconds == maxMissedSeconds) {
        node.isSilent = true;
        cluster.changes.note(node.getNodeID());
      }
    }
  }

  /**
   * Those that are gone come first, so that a NodeManager which is back on another port gets its
   * name.
   */
  void report(Set<NodeId> changed, ArrayNode reports) {
    List<Node> present = new ArrayList<>();
    for (NodeId id : changed) {
      Node node = scheduler.getSchedulerNode(id);
      if (node == null) {
        reports.add(Json.object().put("node-gone", id.toString()));
      } else {
        present.add(node);
      }
    }
    present.forEach(node -> reports.add(Json.message("node", node.describe())));
  }
}
