package heddle.yarn;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.node.ObjectNode;
import org.apache.hadoop.yarn.server.resourcemanager.rmcontainer.RMContainer;

/**
 * A container, for as long as it has room on its node. It has all that a new binary must be told.
 */
final class Seat {
  /** The binary's name for it. */
  long id;

  final Application application;
  final RMContainer container;

  /** As the binary has last ordered it. */
  JsonNode eviction;

  /** These two are null for a container from before a restart of the ResourceManager. */
  private final Terms terms;

  private final JsonNode receipt;

  Seat(long id, Application application, RMContainer container, Terms terms, JsonNode receipt) {
    this.id = id;
    this.application = application;
    this.container = container;
    this.terms = terms;
    this.receipt = receipt;
  }

  ObjectNode describe() {
    ObjectNode running = Json.object().put("id", id).put("application", application.id);
    running
        .put("node", container.getNodeId().toString())
        .put("started", container.getCreationTime());
    running.set("terms", (terms == null ? new Terms(container) : terms).describe());
    running.set("receipt", receipt);
    return running.set("eviction", eviction);
  }
}
