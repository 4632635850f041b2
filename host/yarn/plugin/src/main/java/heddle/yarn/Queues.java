package heddle.yarn;

import com.fasterxml.jackson.databind.JsonNode;
import java.util.ArrayList;
import java.util.Collections;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import org.apache.hadoop.conf.Configuration;

/** The queues by their names. Hold the lock to change them. */
final class Queues {
  private static final String ROOT = "root";

  /**
   * A queue from a template is kept for so long after its last application, and before its first.
   */
  private static final int MAX_UNUSED_SECONDS = 600;

  final HeddleQueue root;

  private final Configuration conf;
  private final Map<String, HeddleQueue> byPath = new ConcurrentHashMap<>();

  /** Those that the binary has last listed. */
  private Set<HeddleQueue> listed = Collections.emptySet();

  /** Of those, each that no other shares its own name with. */
  private volatile Map<String, HeddleQueue> byOwnName = Collections.emptyMap();

  Queues(Configuration conf) {
    this.conf = conf;
    root = new HeddleQueue(ROOT, null, conf);
    byPath.put(ROOT, root);
  }

  /** By its path, with or without the root, or by its own name. Null if there is none. */
  HeddleQueue find(String name) {
    HeddleQueue queue = byPath.get(pathOf(name));
    return queue == null ? byOwnName.get(name) : queue;
  }

  HeddleQueue findNearest(String name) {
    HeddleQueue queue = find(name);
    return queue == null ? findNearest(parentOf(pathOf(name))) : queue;
  }

  /** For an application's queue, which the binary may have yet to name. */
  HeddleQueue findOrAssume(String name) {
    HeddleQueue queue = find(name);
    return queue == null ? at(pathOf(name)) : queue;
  }

  private HeddleQueue at(String path) {
    HeddleQueue queue = byPath.get(path);
    if (queue == null) {
      queue = new HeddleQueue(path, at(parentOf(path)), conf);
      byPath.put(path, queue);
    }
    return queue;
  }

  /** For a queue in which an application is about to be. */
  HeddleQueue expect(JsonNode description) {
    HeddleQueue queue = at(description.get("path").asText());
    queue.settings = new QueueSettings(description);
    for (HeddleQueue above = queue; above != null; above = above.parent) {
      above.unusedSeconds = 0;
    }
    return queue;
  }

  void replace(JsonNode descriptions) {
    final Set<HeddleQueue> before = listed;
    listed = new HashSet<>();
    Map<HeddleQueue, List<HeddleQueue>> children = new HashMap<>();
    Map<String, HeddleQueue> named = new HashMap<>();
    for (JsonNode description : descriptions) {
      HeddleQueue queue = expect(description);
      listed.add(queue);
      children.computeIfAbsent(queue.parent, parent -> new ArrayList<>()).add(queue);
      String name = queue.path.substring(queue.path.lastIndexOf('.') + 1);
      named.put(name, named.containsKey(name) ? null : queue);
    }
    byOwnName = named;
    byPath
        .values()
        .forEach(queue -> queue.children = children.getOrDefault(queue, Collections.emptyList()));
    // A queue that has left the files is gone at once.
    before.stream()
        .filter(queue -> !listed.contains(queue) && !queue.settings.isMade)
        .forEach(queue -> byPath.remove(queue.path));
  }

  void passSecond(Set<HeddleQueue> withApplications) {
    byPath.values().forEach(queue -> queue.unusedSeconds++);
    for (HeddleQueue queue : withApplications) {
      for (HeddleQueue above = queue; above != null; above = above.parent) {
        above.unusedSeconds = 0;
      }
    }
    byPath
        .values()
        .removeIf(
            queue ->
                queue != root
                    && !listed.contains(queue)
                    && queue.unusedSeconds > MAX_UNUSED_SECONDS);
  }

  static boolean isWholePath(String name) {
    return name.equals(ROOT) || name.startsWith(ROOT + ".");
  }

  private static String pathOf(String name) {
    return isWholePath(name) ? name : ROOT + "." + name;
  }

  private static String parentOf(String path) {
    return path.substring(0, path.lastIndexOf('.'));
  }
}
