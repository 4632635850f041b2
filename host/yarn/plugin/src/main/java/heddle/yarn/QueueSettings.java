package heddle.yarn;

import com.fasterxml.jackson.databind.JsonNode;
import java.util.Collections;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.TreeMap;
import org.apache.hadoop.security.UserGroupInformation;
import org.apache.hadoop.yarn.api.records.Resource;
import org.apache.hadoop.yarn.server.resourcemanager.nodelabels.RMNodeLabelsManager;

/** What the binary has last said of a queue. */
final class QueueSettings {
  /** For the root, and for the queue of a recovered application until the binary has spoken. */
  static final QueueSettings OPEN = new QueueSettings(Json.object());

  /** Whether it is from a template. */
  final boolean isMade;

  final boolean isStopped;
  final boolean isPreemptible;
  final boolean preempts;
  final float weight;
  final int maxRunning;

  /** Users, and groups after {@code @}. Null is all whom its parent takes. */
  final List<String> users;

  final List<String> admins;
  final Set<String> labels = new HashSet<>();
  final String defaultLabel;

  /** By label. A resource without a limit has the largest amount. */
  final Map<String, Resource> guarantee = new TreeMap<>();

  final Map<String, Resource> limit = new TreeMap<>();

  QueueSettings(JsonNode queue) {
    isMade = queue.path("made").asBoolean();
    isStopped = queue.path("stopped").asBoolean();
    isPreemptible = queue.path("preemptible").asBoolean(true);
    preempts = queue.path("preempts").asBoolean();
    weight = (float) queue.path("weight").asDouble(1);
    maxRunning = queue.path("max-running").asInt(Integer.MAX_VALUE);
    users = Json.texts(queue.path("users"));
    admins = queue.has("admins") ? Json.texts(queue.get("admins")) : Collections.emptyList();
    List<String> listed = Json.texts(queue.path("labels"));
    labels.addAll(listed == null ? Collections.singleton(RMNodeLabelsManager.ANY) : listed);
    labels.remove(RMNodeLabelsManager.NO_LABEL);
    String label = queue.path("default-label").asText();
    defaultLabel = label.isEmpty() ? null : label;
    queue
        .path("guarantee")
        .fields()
        .forEachRemaining(it -> guarantee.put(it.getKey(), Json.resource(it.getValue(), 0)));
    queue
        .path("limit")
        .fields()
        .forEachRemaining(
            it -> limit.put(it.getKey(), Json.resource(it.getValue(), Integer.MAX_VALUE)));
  }

  /** Whether a list of users and groups has this user. */
  static boolean covers(List<String> entries, UserGroupInformation user) {
    for (String entry : entries) {
      boolean isGroup = entry.startsWith("@");
      if (isGroup
          ? user.getGroupsSet().contains(entry.substring(1))
          : entry.equals("*") || entry.equals(user.getShortUserName())) {
        return true;
      }
    }
    return false;
  }
}
