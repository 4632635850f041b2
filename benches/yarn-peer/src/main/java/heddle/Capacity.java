package heddle;

import java.util.List;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.yarn.api.protocolrecords.AllocateRequest;
import org.apache.hadoop.yarn.conf.YarnConfiguration;
import org.apache.hadoop.yarn.server.resourcemanager.MockAM;
import org.apache.hadoop.yarn.server.resourcemanager.MockRM;
import org.apache.hadoop.yarn.server.resourcemanager.rmnode.RMNode;
import org.apache.hadoop.yarn.server.resourcemanager.scheduler.SchedulerApplicationAttempt;
import org.apache.hadoop.yarn.server.resourcemanager.scheduler.capacity.AbstractCSQueue;
import org.apache.hadoop.yarn.server.resourcemanager.scheduler.capacity.CapacityScheduler;
import org.apache.hadoop.yarn.server.resourcemanager.scheduler.event.NodeUpdateSchedulerEvent;

/**
 * CapacityScheduler. Its time is that of the heartbeats, up to the last round that has allocated
 * anything.
 */
final class Capacity extends Contender {
  private final boolean lends;

  Capacity(Case question) {
    lends = question.labels().containsValue(false);
  }

  @Override
  void configure(Configuration conf) {
    conf.set(YarnConfiguration.RM_SCHEDULER, CapacityScheduler.class.getName());
    conf.set("yarn.scheduler.capacity.schedule-asynchronously.enable", "false");
  }

  @Override
  void ask(MockAM master, AllocateRequest request) throws Exception {
    master.allocate(request);
  }

  @Override
  String queueOf(SchedulerApplicationAttempt attempt) {
    return ((AbstractCSQueue) attempt.getQueue()).getQueuePath();
  }

  @Override
  void allocate(MockRM manager, List<RMNode> nodes) {
    // A request borrows once it has missed as many offers as there are nodes.
    int patience = lends ? nodes.size() + 1 : 1;
    if (lends) {
      // Otherwise the order of heartbeats would decide who borrows while there is room at home.
      settle(
          manager,
          nodes.stream().filter(node -> node.getNodeLabels().isEmpty()).toList(),
          patience);
    }
    settle(manager, nodes, patience);
  }

  private void settle(MockRM manager, List<RMNode> nodes, int patience) {
    var scheduler = (CapacityScheduler) manager.getResourceScheduler();
    // The root's metrics would count the default partition alone.
    var root = (AbstractCSQueue) scheduler.getRootQueue();
    startClock();
    for (int quiet = 0;
        quiet <= patience && root.getQueueResourceUsage().getAllPending().getMemorySize() > 0;
        quiet++) {
      int before = root.getNumContainers();
      nodes.forEach(node -> scheduler.handle(new NodeUpdateSchedulerEvent(node)));
      if (root.getNumContainers() != before) {
        count();
        quiet = 0;
      }
    }
    manager.drainEvents();
  }
}
