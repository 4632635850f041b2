package heddle.yarn;

import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.List;
import java.util.Set;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.security.UserGroupInformation;
import org.apache.hadoop.yarn.api.records.Priority;
import org.apache.hadoop.yarn.api.records.QueueACL;
import org.apache.hadoop.yarn.api.records.QueueInfo;
import org.apache.hadoop.yarn.api.records.QueueState;
import org.apache.hadoop.yarn.api.records.QueueStatistics;
import org.apache.hadoop.yarn.api.records.QueueUserACLInfo;
import org.apache.hadoop.yarn.api.records.Resource;
import org.apache.hadoop.yarn.api.records.ResourceInformation;
import org.apache.hadoop.yarn.server.resourcemanager.nodelabels.RMNodeLabelsManager;
import org.apache.hadoop.yarn.server.resourcemanager.rmcontainer.RMContainer;
import org.apache.hadoop.yarn.server.resourcemanager.scheduler.AbstractUsersManager;
import org.apache.hadoop.yarn.server.resourcemanager.scheduler.ActiveUsersManager;
import org.apache.hadoop.yarn.server.resourcemanager.scheduler.Queue;
import org.apache.hadoop.yarn.server.resourcemanager.scheduler.QueueMetrics;
import org.apache.hadoop.yarn.server.resourcemanager.scheduler.SchedulerApplicationAttempt;
import org.apache.hadoop.yarn.util.Records;
import org.apache.hadoop.yarn.util.resource.Resources;

/** One of Heddle's queues, as the ResourceManager shows it. It can be read without the lock. */
final class HeddleQueue implements Queue {
  /** From {@code root}. */
  final String path;

  final HeddleQueue parent;
  volatile QueueSettings settings = QueueSettings.OPEN;

  /** Those that the binary lists. */
  volatile List<HeddleQueue> children = Collections.emptyList();

  /** How many seconds in a row neither the binary nor an application has named it. */
  int unusedSeconds;

  private final QueueMetrics metrics;
  private final ActiveUsersManager users;

  /** As in YARN, these are of the nodes without a label. */
  private volatile Resource guarantee = Resources.none();

  private volatile Resource limit = Resources.none();

  HeddleQueue(String path, HeddleQueue parent, Configuration conf) {
    this.path = path;
    this.parent = parent;
    metrics = QueueMetrics.forQueue(path, parent, false, conf);
    users = new ActiveUsersManager(metrics);
  }

  /** Whether {@code other} is this queue or below it. */
  boolean contains(HeddleQueue other) {
    return other != null && (other == this || contains(other.parent));
  }

  /**
   * Sets its bounds and its metric of what is available, and those of the queues below it.
   *
   * @param share what it would have if every queue were busy
   */
  void divide(Resource share, Resource most) {
    guarantee = share;
    limit = most;
    Resource available =
        Resources.subtractNonNegative(Resources.clone(share), metrics.getAllocatedResources());
    metrics.setAvailableResourcesToQueue(available);

    Resource left = Resources.clone(share);
    double weights = 0;
    for (HeddleQueue child : children) {
      Resource own = child.settings.guarantee.get(RMNodeLabelsManager.NO_LABEL);
      if (own == null) {
        weights += child.settings.weight;
      } else {
        Resources.subtractNonNegative(left, own);
      }
    }
    for (HeddleQueue child : children) {
      Resource own = child.settings.guarantee.get(RMNodeLabelsManager.NO_LABEL);
      Resource ownMost =
          Resources.componentwiseMin(
              most, child.settings.limit.getOrDefault(RMNodeLabelsManager.NO_LABEL, most));
      Resource ownShare =
          own == null ? Resources.multiply(left, child.settings.weight / weights) : own;
      child.divide(Resources.componentwiseMin(ownShare, ownMost), ownMost);
    }
  }

  @Override
  public QueueInfo getQueueInfo(boolean withChildren, boolean isRecursive) {
    QueueSettings own = settings;
    QueueInfo info = Records.newRecord(QueueInfo.class);
    info.setSchedulerType(HeddleScheduler.class.getSimpleName());
    info.setQueueName(path.substring(path.lastIndexOf('.') + 1));
    info.setQueuePath(path);
    info.setQueueState(own.isStopped ? QueueState.STOPPED : QueueState.RUNNING);
    info.setCapacity(parent == null ? 1 : shareOf(guarantee, parent.guarantee));
    info.setMaximumCapacity(parent == null ? 1 : shareOf(limit, parent.limit));
    info.setCurrentCapacity(shareOf(metrics.getAllocatedResources(), guarantee));
    info.setWeight(own.weight);
    info.setMaxParallelApps(own.maxRunning);
    info.setAccessibleNodeLabels(own.labels);
    info.setDefaultNodeLabelExpression(own.defaultLabel);
    info.setPreemptionDisabled(!own.isPreemptible);
    info.setIntraQueuePreemptionDisabled(!own.preempts);
    info.setQueueStatistics(statistics());
    List<QueueInfo> below = new ArrayList<>();
    if (withChildren) {
      children.forEach(child -> below.add(child.getQueueInfo(isRecursive, isRecursive)));
    }
    info.setChildQueues(below);
    return info;
  }

  /** In the resource of which it is the most. */
  private static float shareOf(Resource part, Resource whole) {
    float most = 0;
    for (ResourceInformation each : whole.getResources()) {
      if (each.getValue() > 0) {
        most = Math.max(most, (float) part.getResourceValue(each.getName()) / each.getValue());
      }
    }
    return most;
  }

  private QueueStatistics statistics() {
    QueueStatistics statistics = Records.newRecord(QueueStatistics.class);
    statistics.setNumAppsSubmitted(metrics.getAppsSubmitted());
    statistics.setNumAppsRunning(metrics.getAppsRunning());
    statistics.setNumAppsPending(metrics.getAppsPending());
    statistics.setNumAppsCompleted(metrics.getAppsCompleted());
    statistics.setNumAppsKilled(metrics.getAppsKilled());
    statistics.setNumAppsFailed(metrics.getAppsFailed());
    statistics.setNumActiveUsers(metrics.getActiveUsers());
    statistics.setAvailableMemoryMB(metrics.getAvailableMB());
    statistics.setAllocatedMemoryMB(metrics.getAllocatedMB());
    statistics.setPendingMemoryMB(metrics.getPendingMB());
    statistics.setReservedMemoryMB(0);
    statistics.setAvailableVCores(metrics.getAvailableVirtualCores());
    statistics.setAllocatedVCores(metrics.getAllocatedVirtualCores());
    statistics.setPendingVCores(metrics.getPendingVirtualCores());
    statistics.setReservedVCores(0);
    statistics.setAllocatedContainers(metrics.getAllocatedContainers());
    statistics.setPendingContainers(metrics.getPendingContainers());
    statistics.setReservedContainers(0);
    return statistics;
  }

  /** A user must be on every list from here up, and an admin on any. */
  @Override
  public boolean hasAccess(QueueACL right, UserGroupInformation user) {
    if (parent == null) {
      return right == QueueACL.SUBMIT_APPLICATIONS;
    }
    QueueSettings own = settings;
    if (right == QueueACL.SUBMIT_APPLICATIONS) {
      return (own.users == null || QueueSettings.covers(own.users, user))
          && parent.hasAccess(right, user);
    }
    return QueueSettings.covers(own.admins, user) || parent.hasAccess(right, user);
  }

  @Override
  public List<QueueUserACLInfo> getQueueUserAclInfo(UserGroupInformation user) {
    List<QueueACL> rights = new ArrayList<>(Arrays.asList(QueueACL.values()));
    rights.removeIf(right -> !hasAccess(right, user));
    List<QueueUserACLInfo> all = new ArrayList<>();
    all.add(QueueUserACLInfo.newInstance(path, rights));
    children.forEach(child -> all.addAll(child.getQueueUserAclInfo(user)));
    return all;
  }

  @Override
  public String getQueueName() {
    return path;
  }

  @Override
  public QueueMetrics getMetrics() {
    return metrics;
  }

  @Override
  public AbstractUsersManager getAbstractUsersManager() {
    return users;
  }

  @Override
  public Set<String> getAccessibleNodeLabels() {
    return settings.labels;
  }

  @Override
  public String getDefaultNodeLabelExpression() {
    return settings.defaultLabel;
  }

  @Override
  public Priority getDefaultApplicationPriority() {
    return Priority.newInstance(0);
  }

  // Heddle keeps the books that the rest are for.

  @Override
  public void recoverContainer(
      Resource cluster, SchedulerApplicationAttempt attempt, RMContainer container) {}

  @Override
  public void incPendingResource(String label, Resource resource) {}

  @Override
  public void decPendingResource(String label, Resource resource) {}

  @Override
  public void incReservedResource(String label, Resource resource) {}

  @Override
  public void decReservedResource(String label, Resource resource) {}
}
