package heddle.yarn;

import java.util.LinkedHashSet;
import java.util.Set;
import java.util.concurrent.Semaphore;
import org.apache.hadoop.yarn.api.records.NodeId;

/**
 * What the binary has yet to hear of. It lists things and not events, so it stays small however
 * long the binary is down, and a report has only the latest state of each.
 */
final class Changes {
  final Set<Long> ended = new LinkedHashSet<>();
  final Set<NodeId> nodes = new LinkedHashSet<>();
  final Set<Application> applications = new LinkedHashSet<>();
  final Set<Seat> entered = new LinkedHashSet<>();
  final Set<Attempt> asking = new LinkedHashSet<>();

  private final Semaphore bell = new Semaphore(0);
  final Questions questions = new Questions(this::ring);

  void noteEnd(long seat) {
    ended.add(seat);
    ring();
  }

  void note(NodeId node) {
    nodes.add(node);
    ring();
  }

  void note(Application application) {
    applications.add(application);
    ring();
  }

  void note(Seat seat) {
    entered.add(seat);
    ring();
  }

  void note(Attempt attempt) {
    asking.add(attempt);
    ring();
  }

  void ring() {
    if (bell.availablePermits() == 0) {
      bell.release();
    }
  }

  /** Returns once there may be something to report. Call it without the lock. */
  void await() throws InterruptedException {
    bell.acquire();
  }

  /** For all but the asks, which may have to wait. */
  void clearReported() {
    ended.clear();
    nodes.clear();
    applications.clear();
    entered.clear();
  }
}
