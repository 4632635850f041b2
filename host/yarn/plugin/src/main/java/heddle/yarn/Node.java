package heddle.yarn;

import com.fasterxml.jackson.databind.node.ArrayNode;
import com.fasterxml.jackson.databind.node.ObjectNode;
import java.util.Objects;
import org.apache.hadoop.yarn.api.records.Container;
import org.apache.hadoop.yarn.api.records.NodeAttribute;
import org.apache.hadoop.yarn.api.records.NodeAttributeKey;
import org.apache.hadoop.yarn.server.resourcemanager.rmcontainer.RMContainer;
import org.apache.hadoop.yarn.server.resourcemanager.rmnode.RMNode;
import org.apache.hadoop.yarn.server.resourcemanager.scheduler.SchedulerApplicationAttempt;
import org.apache.hadoop.yarn.server.resourcemanager.scheduler.SchedulerNode;
import org.apache.hadoop.yarn.server.scheduler.SchedulerRequestKey;

/** A NodeManager. */
final class Node extends SchedulerNode {
  private final Cluster cluster;

  /** How many seconds in a row other nodes have been heard, and it has not. */
  int missedSeconds;

  boolean isHeard = true;
  boolean isSilent;
  boolean isDecommissioning;

  Node(RMNode node, boolean hasPortInName, Cluster cluster) {
    super(node, hasPortInName, node.getNodeLabels());
    this.cluster = cluster;
  }

  boolean isPaused() {
    return isSilent || isDecommissioning;
  }

  @Override
  protected synchronized void updateResourceForReleasedContainer(Container container) {
    super.updateResourceForReleasedContainer(container);
    cluster.vacate(container.getId());
  }

  /** Heddle keeps its reservations to itself. */
  @Override
  public void reserveResource(
      SchedulerApplicationAttempt attempt, SchedulerRequestKey key, RMContainer container) {
    throw new UnsupportedOperationException();
  }

  @Override
  public void unreserveResource(SchedulerApplicationAttempt attempt) {
    throw new UnsupportedOperationException();
  }

  ObjectNode describe() {
    ObjectNode node = Json.object().put("id", getNodeID().toString()).put("name", getNodeName());
    node.put("host", getNodeID().getHost()).put("rack", getRackName()).put("label", getPartition());
    node.put("paused", isPaused()).set("resources", Json.amounts(getTotalResource()));
    ArrayNode attributes = node.putArray("attributes");
    if (getNodeAttributes() != null) {
      for (NodeAttribute attribute : getNodeAttributes()) {
        NodeAttributeKey key = attribute.getAttributeKey();
        attributes
            .addObject()
            .put("prefix", key.getAttributePrefix())
            .put("name", key.getAttributeName())
            .put("value", Objects.toString(attribute.getAttributeValue(), ""));
      }
    }
    return node;
  }
}
