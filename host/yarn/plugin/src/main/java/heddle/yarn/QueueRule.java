package heddle.yarn;

import org.apache.hadoop.yarn.api.records.ApplicationSubmissionContext;
import org.apache.hadoop.yarn.conf.YarnConfiguration;
import org.apache.hadoop.yarn.exceptions.YarnException;
import org.apache.hadoop.yarn.server.resourcemanager.placement.ApplicationPlacementContext;
import org.apache.hadoop.yarn.server.resourcemanager.placement.PlacementRule;
import org.apache.hadoop.yarn.server.resourcemanager.scheduler.ResourceScheduler;

/**
 * Has Heddle choose a new application's queue, and refuse a user whom that does not take. The
 * ResourceManager enforces mappings and ACLs only for its own schedulers.
 */
final class QueueRule extends PlacementRule {
  private final Link link;

  QueueRule(Link link) {
    this.link = link;
  }

  @Override
  public boolean initialize(ResourceScheduler scheduler) {
    return true;
  }

  /** It runs on the client's own thread. */
  @Override
  public ApplicationPlacementContext getPlacementForApp(
      ApplicationSubmissionContext submission, String user) throws YarnException {
    String named = submission.getQueue();
    String queue = named == null || named.isEmpty() ? YarnConfiguration.DEFAULT_QUEUE_NAME : named;
    return new ApplicationPlacementContext(
        link.askForQueue(Json.message("place", Json.submitter(user, queue))));
  }

  /** One that is recovered has its queue. */
  @Override
  public ApplicationPlacementContext getPlacementForApp(
      ApplicationSubmissionContext submission, String user, boolean isRecovery)
      throws YarnException {
    return isRecovery ? null : getPlacementForApp(submission, user);
  }
}
