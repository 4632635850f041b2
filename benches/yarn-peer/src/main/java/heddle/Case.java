package heddle;

import java.util.List;
import java.util.Map;
import java.util.Objects;

/**
 * One line of input.
 *
 * @param config the text of a capacity-scheduler.xml, which may hold yarn-site.xml's keys too
 * @param labels whether each is exclusive
 * @param heddle if it is given, Heddle's plug-in is the scheduler
 */
record Case(
    String config, Map<String, Boolean> labels, List<Node> nodes, List<Job> jobs, Heddle heddle) {
  Case {
    labels = Objects.requireNonNullElse(labels, Map.of());
    nodes = orNone(nodes);
    jobs = orNone(jobs);
  }

  /** The paths of the binary and of its one file. */
  record Heddle(String command, String file) {}

  /** Memory is in MiB. */
  record Node(
      String name,
      String rack,
      String label,
      long memory,
      int vcores,
      Map<String, String> attributes) {
    Node {
      rack = Objects.requireNonNullElse(rack, "default-rack");
      attributes = Objects.requireNonNullElse(attributes, Map.of());
    }
  }

  /**
   * An application with an unmanaged master, and so with no container but those that it asks for.
   *
   * @param stage it is submitted when the lower stages have settled
   * @param queue its path, without {@code root.}
   * @param hosts with {@code racks}, the only places that it accepts
   * @param constraint a placement spec's constraint, without {@code tag(n),}
   */
  record Job(
      String name,
      int stage,
      String queue,
      String user,
      String label,
      int count,
      long memory,
      int vcores,
      String tag,
      List<String> hosts,
      List<String> racks,
      List<String> blacklist,
      String constraint) {
    Job {
      hosts = orNone(hosts);
      racks = orNone(racks);
      blacklist = orNone(blacklist);
    }
  }

  private static <T> List<T> orNone(List<T> list) {
    return Objects.requireNonNullElse(list, List.of());
  }
}
