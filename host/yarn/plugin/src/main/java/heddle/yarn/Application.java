package heddle.yarn;

import com.fasterxml.jackson.databind.node.ObjectNode;
import java.util.LinkedHashSet;
import java.util.Set;
import org.apache.hadoop.thirdparty.com.google.common.util.concurrent.SettableFuture;
import org.apache.hadoop.yarn.api.records.Priority;
import org.apache.hadoop.yarn.api.records.Resource;
import org.apache.hadoop.yarn.server.resourcemanager.RMContext;
import org.apache.hadoop.yarn.server.resourcemanager.recovery.records.ApplicationStateData;
import org.apache.hadoop.yarn.server.resourcemanager.rmapp.RMApp;
import org.apache.hadoop.yarn.server.resourcemanager.rmapp.RMAppState;
import org.apache.hadoop.yarn.server.resourcemanager.scheduler.SchedulerApplication;
import org.apache.hadoop.yarn.server.resourcemanager.scheduler.event.AppAddedSchedulerEvent;
import org.apache.hadoop.yarn.util.resource.Resources;

/** An application, which is one job to Heddle over all its attempts. */
final class Application extends SchedulerApplication<Attempt> {
  final String id;

  /** Its containers that are on nodes. */
  final Set<Seat> seats = new LinkedHashSet<>();

  /** Whether the binary has had no place for it. */
  boolean isHindered;

  /**
   * For one that is recovered, YARN may have only its leaf's own name. It is then in the root until
   * the binary has listed the queues. Null otherwise.
   */
  String unclearQueue;

  /** It passes from one attempt to the next. */
  Resource headroom = Resources.none();

  private final RMContext context;
  private final RMApp record;
  private RMAppState finalState;
  private int lastAsk;

  Application(AppAddedSchedulerEvent event, HeddleQueue queue, RMContext context) {
    super(queue, event.getUser(), event.getApplicatonPriority(), event.isUnmanagedAM());
    this.context = context;
    id = event.getApplicationId().toString();
    record = context.getRMApps().get(event.getApplicationId());
  }

  int newAskId() {
    return ++lastAsk;
  }

  /** For one that is recovered: whether the last ResourceManager had made no attempt for it yet. */
  boolean isStillSubmitted() {
    return record.getCurrentAppAttempt() == null;
  }

  void setHeadroom(Resource room) {
    headroom = room;
    if (getCurrentAppAttempt() != null) {
      getCurrentAppAttempt().setHeadroom(room);
    }
  }

  /** Null clears them. */
  void setDiagnostics(String text) {
    if (getCurrentAppAttempt() != null && !getCurrentAppAttempt().isStopped()) {
      getCurrentAppAttempt().setDiagnostics(text);
    }
  }

  boolean hasEnded() {
    return finalState != null;
  }

  @Override
  public void stop(RMAppState state) {
    finalState = state;
    super.stop(state);
  }

  /** Completes {@code stored} once a restart would find the new priority. */
  void storePriority(Priority priority, SettableFuture<Object> stored) {
    record.getApplicationSubmissionContext().setPriority(priority);
    ApplicationStateData state =
        ApplicationStateData.newInstance(
            record.getSubmitTime(),
            record.getStartTime(),
            record.getApplicationSubmissionContext(),
            record.getUser(),
            record.getRealUser(),
            record.getCallerContext());
    state.setApplicationTimeouts(record.getApplicationTimeouts());
    state.setLaunchTime(record.getLaunchTime());
    context.getStateStore().updateApplicationStateSynchronously(state, false, stored);
  }

  ObjectNode describe() {
    ObjectNode application = Json.object().put("id", id).put("user", getUser());
    application.put("queue", unclearQueue == null ? getQueue().getQueueName() : unclearQueue);
    application.put("submitted", record.getSubmitTime());
    application.put("priority", getPriority() == null ? 0 : getPriority().getPriority());
    return application.set("tags", Json.list(record.getApplicationTags()));
  }

  ObjectNode describeEnd() {
    return Json.object().put("id", id).put("finished", finalState != RMAppState.KILLED);
  }
}
