package heddle.yarn;

import com.fasterxml.jackson.databind.node.ArrayNode;
import com.fasterxml.jackson.databind.node.ObjectNode;
import org.apache.hadoop.yarn.api.records.ResourceRequest;
import org.apache.hadoop.yarn.server.resourcemanager.scheduler.NodeType;
import org.apache.hadoop.yarn.server.resourcemanager.scheduler.placement.AppPlacementAllocator;
import org.apache.hadoop.yarn.server.scheduler.SchedulerRequestKey;

/** A request key, under the id and with the terms that the binary has been given for it. */
final class Ask {
  final int id;
  final SchedulerRequestKey key;
  final Terms terms;

  Ask(int id, SchedulerRequestKey key, Terms terms) {
    this.id = id;
    this.key = key;
    this.terms = terms;
  }

  /** {@code table} is the key's entry in the attempt's books. */
  ObjectNode describe(AppPlacementAllocator<?> table) {
    ObjectNode ask =
        Json.object()
            .put("id", id)
            .put("count", table.getOutstandingAsksCount(ResourceRequest.ANY));
    ask.set("terms", terms.describe());
    ask.put("relaxed", isRelaxed(table, ResourceRequest.ANY));
    ObjectNode places = ask.putObject("places");
    ArrayNode closed = ask.putArray("closed");
    table
        .getResourceRequests()
        .forEach(
            (place, request) -> {
              if (request.getNumContainers() > 0 && !place.equals(ResourceRequest.ANY)) {
                places.put(place, request.getNumContainers());
                if (place.startsWith("/") && !request.getRelaxLocality()) {
                  closed.add(place);
                }
              }
            });
    return ask;
  }

  /**
   * How near a container on {@code node} is to where it was asked for. Null if the table forbids
   * it.
   */
  static NodeType localityOn(Node node, AppPlacementAllocator<?> table) {
    if (table.getOutstandingAsksCount(node.getRackName()) <= 0) {
      return isRelaxed(table, ResourceRequest.ANY) ? NodeType.OFF_SWITCH : null;
    }
    if (table.getOutstandingAsksCount(node.getNodeName()) > 0) {
      return NodeType.NODE_LOCAL;
    }
    return isRelaxed(table, node.getRackName()) ? NodeType.RACK_LOCAL : null;
  }

  private static boolean isRelaxed(AppPlacementAllocator<?> table, String place) {
    ResourceRequest request = table.getResourceRequests().get(place);
    return request == null || request.getRelaxLocality();
  }
}
