package heddle.yarn;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.node.ArrayNode;
import com.fasterxml.jackson.databind.node.ObjectNode;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.yarn.api.records.ApplicationAttemptId;
import org.apache.hadoop.yarn.api.records.ContainerId;
import org.apache.hadoop.yarn.api.records.Resource;
import org.apache.hadoop.yarn.event.Event;
import org.apache.hadoop.yarn.server.resourcemanager.RMContext;
import org.apache.hadoop.yarn.server.resourcemanager.nodelabels.RMNodeLabelsManager;
import org.apache.hadoop.yarn.server.resourcemanager.rmapp.RMAppEvent;
import org.apache.hadoop.yarn.server.resourcemanager.rmapp.RMAppEventType;
import org.apache.hadoop.yarn.server.resourcemanager.rmapp.attempt.RMAppAttemptEvent;
import org.apache.hadoop.yarn.server.resourcemanager.rmapp.attempt.RMAppAttemptEventType;
import org.apache.hadoop.yarn.server.resourcemanager.rmcontainer.RMContainer;
import org.apache.hadoop.yarn.server.resourcemanager.rmcontainer.RMContainerEventType;
import org.apache.hadoop.yarn.server.resourcemanager.rmcontainer.RMContainerState;
import org.apache.hadoop.yarn.server.resourcemanager.scheduler.SchedulerUtils;
import org.apache.hadoop.yarn.server.resourcemanager.scheduler.event.AppAddedSchedulerEvent;
import org.apache.hadoop.yarn.server.resourcemanager.scheduler.event.AppAttemptAddedSchedulerEvent;
import org.apache.hadoop.yarn.server.resourcemanager.scheduler.event.AppAttemptRemovedSchedulerEvent;
import org.apache.hadoop.yarn.server.resourcemanager.scheduler.event.AppRemovedSchedulerEvent;

/**
 * The applications and their containers, and what the binary is told of them. Hold the lock for all
 * of it.
 */
final class Cluster {
  final RMContext context;
  final Changes changes = new Changes();
  final Nodes nodes;

  private final HeddleScheduler scheduler;
  private final Queues queues;

  /** By their ids. One that has ended stays until its last container has left its node. */
  private final Map<String, Application> applications = new LinkedHashMap<>();

  private final Map<ContainerId, Seat> seats = new HashMap<>();
  private final Map<Long, Seat> seatsById = new HashMap<>();

  /** Grants count up from 1, and the containers that are entered from here count down from -1. */
  private long lastGrant;

  private long lastEntered;

  /** What the binary has been told of the cluster's labels. */
  private JsonNode labels;

  Cluster(HeddleScheduler scheduler, RMContext context, Queues queues, Configuration conf) {
    this.scheduler = scheduler;
    this.context = context;
    this.queues = queues;
    nodes = new Nodes(scheduler, this, conf);
  }

  @SuppressWarnings("unchecked")
  void tell(Event<?> event) {
    context.getDispatcher().getEventHandler().handle(event);
  }

  /** Null if it has ended. */
  Application application(String id) {
    Application application = applications.get(id);
    return application == null || application.hasEnded() ? null : application;
  }

  /** Null if it has left its node. */
  Seat seat(long id) {
    return seatsById.get(id);
  }

  /** Its queue has taken it already, in {@link QueueRule}. */
  void add(AppAddedSchedulerEvent event) {
    String named = event.getQueue();
    boolean isUnclear = queues.find(named) == null && !Queues.isWholePath(named);
    Application application =
        new Application(event, isUnclear ? queues.root : queues.findOrAssume(named), context);
    application.unclearQueue = isUnclear ? named : null;
    scheduler.getSchedulerApplications().put(event.getApplicationId(), application);
    applications.put(application.id, application);
    application.getQueue().getMetrics().submitApp(event.getUser(), event.isUnmanagedAM());
    changes.note(application);
    if (!event.getIsAppRecovering() || application.isStillSubmitted()) {
      tell(new RMAppEvent(event.getApplicationId(), RMAppEventType.APP_ACCEPTED));
    }
  }

  void remove(AppRemovedSchedulerEvent event) {
    Application application =
        (Application) scheduler.getSchedulerApplications().remove(event.getApplicationID());
    if (application != null) {
      application.stop(event.getFinalState());
      changes.note(application);
    }
  }

  void addAttempt(AppAttemptAddedSchedulerEvent event) {
    ApplicationAttemptId id = event.getApplicationAttemptId();
    Application application = application(id.getApplicationId().toString());
    if (application == null) {
      return;
    }
    Attempt attempt = new Attempt(id, application, this);
    Attempt previous = application.getCurrentAppAttempt();
    if (event.getTransferStateFromPreviousAttempt() && previous != null) {
      attempt.transferStateFromPreviousAttempt(previous);
    }
    application.setCurrentAppAttempt(attempt);
    application
        .getQueue()
        .getMetrics()
        .submitAppAttempt(application.getUser(), application.isUnmanagedAM());
    if (!event.getIsAttemptRecovering()) {
      tell(new RMAppAttemptEvent(id, RMAppAttemptEventType.ATTEMPT_ADDED));
    }
  }

  void removeAttempt(AppAttemptRemovedSchedulerEvent event) {
    Attempt attempt = scheduler.getApplicationAttempt(event.getApplicationAttemptID());
    if (attempt == null
        || attempt.isStopped()
        || !attempt.getApplicationAttemptId().equals(event.getApplicationAttemptID())) {
      return;
    }
    for (RMContainer container : attempt.getLiveContainers()) {
      if (!event.getKeepContainersAcrossAppAttempts()
          || container.getState() != RMContainerState.RUNNING) {
        scheduler.end(container, SchedulerUtils.COMPLETED_APPLICATION, RMContainerEventType.KILL);
      }
    }
    attempt.stop(event.getFinalAttemptState());
  }

  /** The binary has agreed. */
  void move(Application application, HeddleQueue queue) {
    Attempt attempt = application.getCurrentAppAttempt();
    if (attempt != null && queue != application.getQueue()) {
      // The base class moves the metrics by each container's home, and they are kept by its node's
      // label.
      List<RMContainer> containers = new ArrayList<>(attempt.getLiveContainers());
      containers.forEach(it -> attempt.rebook(it, nodes.labelOf(it), it.getNodeLabelExpression()));
      attempt.move(queue);
      containers.forEach(it -> attempt.rebook(it, it.getNodeLabelExpression(), nodes.labelOf(it)));
    }
    application.setQueue(queue);
    application.unclearQueue = null;
    changes.note(application);
  }

  /** For when the binary has listed its queues. */
  void clearUpQueues() {
    for (Application application : applications.values()) {
      HeddleQueue queue =
          application.unclearQueue == null ? null : queues.find(application.unclearQueue);
      if (queue != null && !application.hasEnded()) {
        move(application, queue);
      }
    }
  }

  void setWarned(RMContainer container, boolean isWarned) {
    Attempt attempt = scheduler.getCurrentAttemptForContainer(container.getContainerId());
    if (attempt != null) {
      attempt.setWarned(container.getContainerId(), isWarned);
    }
  }

  /** For each grant in turn, whether or not it can be used. */
  void noteGrant(long id) {
    lastGrant = id;
  }

  void addSeat(Seat seat) {
    seats.put(seat.container.getContainerId(), seat);
    seatsById.put(seat.id, seat);
    seat.application.seats.add(seat);
  }

  /** For a container that a NodeManager has reported after a restart of the ResourceManager. */
  void recover(Application application, RMContainer container) {
    Seat seat = new Seat(--lastEntered, application, container, null, null);
    addSeat(seat);
    changes.note(seat);
  }

  /** For a container whose room is free. */
  void vacate(ContainerId container) {
    Seat seat = seats.remove(container);
    if (seat == null) {
      return;
    }
    seatsById.remove(seat.id);
    seat.application.seats.remove(seat);
    changes.entered.remove(seat);
    changes.noteEnd(seat.id);
    if (seat.application.hasEnded()) {
      changes.note(seat.application);
    }
  }

  /** For a binary that has just started, and knows nothing. */
  void forgetBinary() {
    changes.ended.clear();
    changes.questions.askAgain();
    labels = null;
    lastGrant = 0;
    seatsById.clear();
    for (Seat seat : seats.values()) {
      seat.id = --lastEntered;
      seatsById.put(seat.id, seat);
    }
    nodes.all().forEach(node -> changes.note(node.getNodeID()));
    applications.values().forEach(this::reportInFull);
  }

  private void reportInFull(Application application) {
    application.isHindered = false;
    changes.note(application);
    application.seats.forEach(changes::note);
    if (application.getCurrentAppAttempt() != null) {
      application.getCurrentAppAttempt().reportInFull();
    }
  }

  void reportAsksAgain() {
    for (Application application : applications.values()) {
      if (application.getCurrentAppAttempt() != null) {
        application.getCurrentAppAttempt().reportAgain();
      }
    }
  }

  void noteOutage() {
    for (Application application : applications.values()) {
      Attempt attempt = application.getCurrentAppAttempt();
      if (attempt != null && !attempt.getSchedulerKeys().isEmpty()) {
        application.setDiagnostics("The scheduler is down, and is being started again.");
      }
    }
  }

  void passSecond() {
    nodes.passSecond();
    Set<HeddleQueue> inUse = new HashSet<>();
    for (Application application : applications.values()) {
      inUse.add((HeddleQueue) application.getQueue());
      if (application.isHindered) {
        reportInFull(application);
      }
    }
    queues.passSecond(inUse);
    refreshQueues();
    // No event says that a label has been added, or that the wait after a recovery is over.
    changes.ring();
  }

  void refreshQueues() {
    Resource unlabelled = nodes.totalOf(RMNodeLabelsManager.NO_LABEL);
    queues.root.divide(unlabelled, unlabelled);
  }

  /** Adds all that has changed, in an order in which each report has what it refers to. */
  void report(ArrayNode reports) {
    reports.add(Json.object().put("seen", lastGrant));
    ObjectNode newLabels = Json.object();
    context
        .getNodeLabelManager()
        .getClusterNodeLabels()
        .forEach(it -> newLabels.put(it.getName(), it.isExclusive()));
    if (!newLabels.equals(labels)) {
      labels = newLabels;
      reports.add(Json.message("labels", labels));
    }
    changes.ended.forEach(id -> reports.add(Json.object().put("ended", id)));
    nodes.report(changes.nodes, reports);
    for (Application application : changes.applications) {
      if (application.hasEnded() && application.seats.isEmpty()) {
        applications.remove(application.id);
        reports.add(Json.message("application-gone", application.describeEnd()));
      } else {
        reports.add(Json.message("application", application.describe()));
      }
    }
    changes.entered.forEach(seat -> reports.add(Json.message("running", seat.describe())));
    changes.clearReported();
    // After a recovery, the room that seems free may be that of nodes which have yet to report.
    if (context.isSchedulerReadyForAllocatingContainers()) {
      changes.asking.forEach(attempt -> attempt.reportAsks(reports));
      changes.asking.clear();
    }
    changes.questions.report(reports);
  }
}
