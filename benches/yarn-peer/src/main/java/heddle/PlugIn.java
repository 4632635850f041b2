package heddle;

import java.nio.file.Path;
import java.time.Instant;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.yarn.api.protocolrecords.AllocateRequest;
import org.apache.hadoop.yarn.conf.YarnConfiguration;
import org.apache.hadoop.yarn.server.resourcemanager.MockAM;
import org.apache.hadoop.yarn.server.resourcemanager.MockRM;
import org.apache.hadoop.yarn.server.resourcemanager.rmnode.RMNode;
import org.apache.hadoop.yarn.server.resourcemanager.scheduler.AbstractYarnScheduler;
import org.apache.hadoop.yarn.server.resourcemanager.scheduler.SchedulerApplicationAttempt;
import org.apache.hadoop.yarn.server.resourcemanager.scheduler.event.NodeUpdateSchedulerEvent;

/**
 * Heddle's plug-in and its binary, for a case in which every request can be met. Heddle places as
 * soon as it is asked, so its time begins with the first request. It has a heartbeat of each node
 * in it, though Heddle needs none.
 */
final class PlugIn extends Contender {
  private static final int MAX_SECONDS = 120;
  private static final int SETTLING_MILLIS = 300;

  private final Case.Heddle heddle;
  private final Path folder;

  /** They are held back until the clock runs. */
  private final Map<MockAM, AllocateRequest> requests = new LinkedHashMap<>();

  PlugIn(Case.Heddle heddle, Path folder) {
    this.heddle = heddle;
    this.folder = folder;
  }

  @Override
  void configure(Configuration conf) {
    conf.set(YarnConfiguration.RM_SCHEDULER, "heddle.yarn.HeddleScheduler");
    conf.set("yarn.heddle.command", heddle.command());
    conf.set("yarn.heddle.files", heddle.file());
    conf.set("yarn.heddle.data", folder.resolve("heddle").toString());
    conf.set("yarn.heddle.arguments", "--listen=127.0.0.1:0");
  }

  @Override
  void ask(MockAM master, AllocateRequest request) {
    requests.put(master, request);
  }

  @Override
  String queueOf(SchedulerApplicationAttempt attempt) {
    return attempt.getQueueName();
  }

  @Override
  void allocate(MockRM manager, List<RMNode> nodes) throws Exception {
    var scheduler = (AbstractYarnScheduler<?, ?>) manager.getResourceScheduler();
    startClock();
    nodes.forEach(node -> scheduler.handle(new NodeUpdateSchedulerEvent(node)));
    for (var request : requests.entrySet()) {
      request.getKey().allocate(request.getValue());
    }
    Instant end = Instant.now().plusSeconds(MAX_SECONDS);
    for (MockAM master : requests.keySet()) {
      var attempt = scheduler.getApplicationAttempt(master.getApplicationAttemptId());
      while (attempt.getSchedulerKeys().stream()
          .anyMatch(key -> attempt.getOutstandingAsksCount(key) > 0)) {
        if (Instant.now().isAfter(end)) {
          throw new IllegalStateException("Heddle has not met every request");
        }
        Thread.sleep(10);
      }
    }
    manager.drainEvents();
    // The binary may still be storing its last events.
    Thread.sleep(SETTLING_MILLIS);
    count();
    requests.clear();
  }
}
