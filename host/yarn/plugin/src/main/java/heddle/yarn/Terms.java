package heddle.yarn;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.node.ObjectNode;
import java.util.Collections;
import java.util.Objects;
import java.util.Set;
import org.apache.hadoop.yarn.api.records.Priority;
import org.apache.hadoop.yarn.api.records.Resource;
import org.apache.hadoop.yarn.server.resourcemanager.nodelabels.RMNodeLabelsManager;
import org.apache.hadoop.yarn.server.resourcemanager.rmcontainer.RMContainer;

/** What the containers of one request key have in common. */
final class Terms {
  final Priority priority;
  final Resource size;

  /** The label that they ask for. On a loan their nodes have another. */
  final String home;

  final boolean isMaster;
  final Set<String> tags;

  /** Null if they have none. */
  private final JsonNode constraint;

  Terms(
      Priority priority,
      Resource size,
      String home,
      boolean isMaster,
      Set<String> tags,
      JsonNode constraint) {
    this.priority = priority;
    this.size = size;
    this.home = Objects.toString(home, RMNodeLabelsManager.NO_LABEL);
    this.isMaster = isMaster;
    this.tags = tags == null ? Collections.emptySet() : tags;
    this.constraint = constraint;
  }

  /** For one that has been recovered. Its NodeManager knows all but its constraint. */
  Terms(RMContainer container) {
    this(
        container.getAllocatedPriority(),
        container.getAllocatedResource(),
        container.getNodeLabelExpression(),
        container.isAMContainer(),
        container.getAllocationTags(),
        null);
  }

  /** For two of the same key. */
  boolean isLike(Terms other) {
    return size.equals(other.size)
        && home.equals(other.home)
        && isMaster == other.isMaster
        && tags.equals(other.tags)
        && Objects.equals(constraint, other.constraint);
  }

  ObjectNode describe() {
    ObjectNode terms =
        Json.object()
            .put("priority", priority.getPriority())
            .put("label", home)
            .put("master", isMaster);
    terms.set("resources", Json.amounts(size));
    terms.set("tags", Json.list(tags));
    return terms.set("constraint", constraint);
  }
}
