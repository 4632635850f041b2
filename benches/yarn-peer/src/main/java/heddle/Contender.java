package heddle;

import java.lang.management.ManagementFactory;
import java.time.Duration;
import java.util.List;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.yarn.api.protocolrecords.AllocateRequest;
import org.apache.hadoop.yarn.server.resourcemanager.MockAM;
import org.apache.hadoop.yarn.server.resourcemanager.MockRM;
import org.apache.hadoop.yarn.server.resourcemanager.rmnode.RMNode;
import org.apache.hadoop.yarn.server.resourcemanager.scheduler.SchedulerApplicationAttempt;

/** A scheduler, and the way to time it. */
abstract class Contender {
  /** What has been timed so far. */
  double millis;

  double cpuMillis;

  private long began;
  private long cpuBegan;

  abstract void configure(Configuration conf);

  abstract void ask(MockAM master, AllocateRequest request) throws Exception;

  /** Returns once no more of the requests can be met. */
  abstract void allocate(MockRM manager, List<RMNode> nodes) throws Exception;

  /** Its whole path. */
  abstract String queueOf(SchedulerApplicationAttempt attempt);

  void startClock() {
    began = System.nanoTime();
    cpuBegan = cpuTime();
  }

  /** Counts the time since the clock's start, and starts it again. */
  void count() {
    millis += (System.nanoTime() - began) / 1e6;
    cpuMillis += (cpuTime() - cpuBegan) / 1e6;
    startClock();
  }

  /** In nanoseconds, of this whole process and its children. */
  private static long cpuTime() {
    var system =
        ManagementFactory.getPlatformMXBean(com.sun.management.OperatingSystemMXBean.class);
    var children =
        ProcessHandle.current().children().map(it -> it.info().totalCpuDuration().orElseThrow());
    return system.getProcessCpuTime() + children.mapToLong(Duration::toNanos).sum();
  }
}
