package heddle.yarn;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.node.ArrayNode;
import com.fasterxml.jackson.databind.node.ObjectNode;
import java.util.ArrayList;
import java.util.Collections;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import java.util.TreeSet;
import java.util.concurrent.ConcurrentHashMap;
import java.util.stream.Stream;
import org.apache.hadoop.yarn.api.records.ApplicationAttemptId;
import org.apache.hadoop.yarn.api.records.Container;
import org.apache.hadoop.yarn.api.records.ContainerId;
import org.apache.hadoop.yarn.api.records.ContainerStatus;
import org.apache.hadoop.yarn.api.records.ExecutionType;
import org.apache.hadoop.yarn.api.records.Resource;
import org.apache.hadoop.yarn.api.records.ResourceRequest;
import org.apache.hadoop.yarn.api.records.SchedulingRequest;
import org.apache.hadoop.yarn.api.records.UpdateContainerError;
import org.apache.hadoop.yarn.server.resourcemanager.RMAuditLogger;
import org.apache.hadoop.yarn.server.resourcemanager.rmapp.attempt.RMAppAttempt;
import org.apache.hadoop.yarn.server.resourcemanager.rmapp.attempt.RMAppAttemptEvent;
import org.apache.hadoop.yarn.server.resourcemanager.rmapp.attempt.RMAppAttemptEventType;
import org.apache.hadoop.yarn.server.resourcemanager.rmapp.attempt.RMAppAttemptState;
import org.apache.hadoop.yarn.server.resourcemanager.rmcontainer.RMContainer;
import org.apache.hadoop.yarn.server.resourcemanager.rmcontainer.RMContainerEvent;
import org.apache.hadoop.yarn.server.resourcemanager.rmcontainer.RMContainerEventType;
import org.apache.hadoop.yarn.server.resourcemanager.rmcontainer.RMContainerFinishedEvent;
import org.apache.hadoop.yarn.server.resourcemanager.rmcontainer.RMContainerImpl;
import org.apache.hadoop.yarn.server.resourcemanager.scheduler.Allocation;
import org.apache.hadoop.yarn.server.resourcemanager.scheduler.ContainerUpdates;
import org.apache.hadoop.yarn.server.resourcemanager.scheduler.NodeType;
import org.apache.hadoop.yarn.server.resourcemanager.scheduler.SchedulerApplicationAttempt;
import org.apache.hadoop.yarn.server.resourcemanager.scheduler.SchedulerNode;
import org.apache.hadoop.yarn.server.resourcemanager.scheduler.common.ContainerRequest;
import org.apache.hadoop.yarn.server.resourcemanager.scheduler.constraint.PlacementConstraintManager;
import org.apache.hadoop.yarn.server.resourcemanager.scheduler.placement.AppPlacementAllocator;
import org.apache.hadoop.yarn.server.scheduler.SchedulerRequestKey;
import org.apache.hadoop.yarn.util.resource.Resources;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * One attempt of an application. Hadoop's own tables hold what it asks for.
 *
 * <p>It is no {@code FiCaSchedulerApp}, since that casts its queue to the CapacityScheduler's. Hold
 * the scheduler's lock for all but {@link #pullAllocation}.
 */
final class Attempt extends SchedulerApplicationAttempt {
  private static final Logger LOG = LoggerFactory.getLogger(Attempt.class);

  /** The binary takes so many containers of one key at a time: see the driver's {@code asks.rs}. */
  private static final int MAX_WAITING = 10_000;

  private final Application application;
  private final Cluster cluster;
  private final RMAppAttempt record;

  /** The asks that the binary has. */
  private final Map<SchedulerRequestKey, Ask> asksByKey = new HashMap<>();

  private final Map<Integer, Ask> asksById = new HashMap<>();
  private final Set<SchedulerRequestKey> changedKeys = new TreeSet<>();

  /** The ResourceManager keeps it for the master's own container. */
  private final Set<String> mastersBlacklist = new HashSet<>();

  private boolean hasNewBlacklist = true;
  private boolean isBlacklistForMaster;
  private Set<ContainerId> warned = ConcurrentHashMap.newKeySet();

  Attempt(ApplicationAttemptId id, Application application, Cluster cluster) {
    super(
        id,
        application.getUser(),
        application.getQueue(),
        application.getQueue().getAbstractUsersManager(),
        cluster.context);
    this.application = application;
    this.cluster = cluster;
    record = rmContext.getRMApps().get(id.getApplicationId()).getRMAppAttempt(id);
    setPriority(application.getPriority());
    setHeadroom(application.headroom);
  }

  @Override
  public void transferStateFromPreviousAttempt(SchedulerApplicationAttempt previous) {
    super.transferStateFromPreviousAttempt(previous);
    warned = ((Attempt) previous).warned;
  }

  void ask(List<ResourceRequest> requests, List<SchedulingRequest> constrained) {
    List<SchedulerRequestKey> keys = new ArrayList<>();
    requests.forEach(request -> keys.add(SchedulerRequestKey.create(request)));
    constrained.forEach(request -> keys.add(SchedulerRequestKey.create(request)));
    if (keys.stream().anyMatch(key -> key.getPriority() == null)) {
      fail("it has no priority");
      return;
    }
    // Before the changes, since Hadoop may refuse one of them after it has made others.
    keys.forEach(this::noteChange);
    updateResourceRequests(requests);
    updateSchedulingRequests(constrained);
  }

  /** For a container that has ended before its master had heard of it. */
  @Override
  public void recoverResourceRequestsForContainer(ContainerRequest request) {
    SchedulingRequest constrained = request.getSchedulingRequest();
    if (constrained == null) {
      request.getResourceRequests().forEach(each -> noteChange(SchedulerRequestKey.create(each)));
      super.recoverResourceRequestsForContainer(request);
      return;
    }
    // Hadoop itself would lose this kind.
    SchedulerRequestKey key = SchedulerRequestKey.create(constrained);
    AppPlacementAllocator<SchedulerNode> table = getAppPlacementAllocator(key);
    if (table != null && table.getSchedulingRequest() != null && !isStopped()) {
      noteChange(key);
      appSchedulingInfo.updateSchedulingRequests(Collections.singletonList(constrained), true);
    }
  }

  private void noteChange(SchedulerRequestKey key) {
    changedKeys.add(key);
    cluster.changes.note(this);
  }

  void changeBlacklist(List<String> additions, List<String> removals) {
    updateBlacklist(additions, removals);
    if (isWaitingForAMContainer() && additions != null && removals != null) {
      hasNewBlacklist |= mastersBlacklist.addAll(additions) | mastersBlacklist.removeAll(removals);
    }
    if (appSchedulingInfo.getAndResetBlacklistChanged()) {
      hasNewBlacklist = true;
      cluster.changes.note(this);
    }
  }

  /** Containers keep their sizes and their types. */
  void refuse(ContainerUpdates updates) {
    if (updates == null) {
      return;
    }
    Stream.of(
            updates.getIncreaseRequests(),
            updates.getDecreaseRequests(),
            updates.getPromotionRequests(),
            updates.getDemotionRequests())
        .flatMap(List::stream)
        .forEach(
            update ->
                addToUpdateContainerErrors(
                    UpdateContainerError.newInstance("NOT_SUPPORTED_BY_HEDDLE", update)));
  }

  @Override
  public void stop(RMAppAttemptState state) {
    super.stop(state);
    asksByKey.keySet().forEach(this::noteChange);
    setDiagnostics(null);
  }

  void reportInFull() {
    asksByKey.clear();
    asksById.clear();
    reportAgain();
  }

  /** The asks keep their ids. */
  void reportAgain() {
    hasNewBlacklist = true;
    getSchedulerKeys().forEach(this::noteChange);
  }

  /** Adds what has changed since the last call. */
  void reportAsks(ArrayNode reports) {
    try {
      reports.add(Json.message("asks", describeAsks()));
    } catch (RuntimeException failure) {
      // One master's request must not keep every other from being reported.
      LOG.error("The requests of {} cannot be read", getApplicationAttemptId(), failure);
      fail("it cannot be read: " + failure);
    }
    changedKeys.clear();
  }

  private ObjectNode describeAsks() {
    ObjectNode report = Json.object().put("application", application.id);
    boolean isForMaster = isWaitingForAMContainer();
    if (!isStopped() && (hasNewBlacklist || isForMaster != isBlacklistForMaster)) {
      report.set(
          "blacklist",
          Json.list(new TreeSet<>(isForMaster ? mastersBlacklist : getBlacklistedNodes())));
      hasNewBlacklist = false;
      isBlacklistForMaster = isForMaster;
    }
    ArrayNode withdrawn = report.putArray("withdrawn");
    ArrayNode asks = report.putArray("asks");
    for (SchedulerRequestKey key : changedKeys) {
      AppPlacementAllocator<SchedulerNode> table = getAppPlacementAllocator(key);
      Terms terms = getOutstandingAsksCount(key) > 0 ? termsOf(key, table) : null;
      Ask ask = asksByKey.get(key);
      if (ask != null && (terms == null || !terms.isLike(ask.terms))) {
        forget(ask);
        withdrawn.add(ask.id);
        ask = null;
      }
      if (terms == null) {
        continue;
      }
      if (ask == null) {
        ask = new Ask(application.newAskId(), key, terms);
        asksByKey.put(key, ask);
        asksById.put(ask.id, ask);
      }
      asks.add(ask.describe(table));
    }
    return report;
  }

  private void forget(Ask ask) {
    asksByKey.remove(ask.key);
    asksById.remove(ask.id);
  }

  private Terms termsOf(SchedulerRequestKey key, AppPlacementAllocator<SchedulerNode> table) {
    SchedulingRequest request = table.getSchedulingRequest();
    Set<String> tags = null;
    JsonNode constraint = null;
    if (request != null) {
      tags = request.getAllocationTags();
      PlacementConstraintManager registered = rmContext.getPlacementConstraintManager();
      constraint =
          Json.constraint(
              registered.getMultilevelConstraint(
                  getApplicationId(), tags, request.getPlacementConstraint()));
    }
    Resource size =
        Resources.clone(table.getPendingAsk(ResourceRequest.ANY).getPerAllocationResource());
    return new Terms(
        key.getPriority(),
        size,
        table.getPrimaryRequestedNodePartition(),
        isWaitingForAMContainer(),
        tags,
        constraint);
  }

  /** Whether the binary's ask is still this attempt's. */
  boolean hasAsk(int id) {
    return asksById.containsKey(id) && !isStopped();
  }

  /**
   * Turns a grant into a container. Returns false if something has changed that the binary had not
   * heard of. It then hears of the ask again.
   *
   * @param node null if it is gone
   */
  boolean use(long grant, int askId, Node node, JsonNode receipt) {
    Ask ask = asksById.get(askId);
    if (ask == null) {
      return false;
    }
    AppPlacementAllocator<SchedulerNode> table = getAppPlacementAllocator(ask.key);
    NodeType locality =
        node != null && isStillWanted(ask, table) && isOpen(node, ask)
            ? Ask.localityOn(node, table)
            : null;
    if (locality == null) {
      noteChange(ask.key);
      return false;
    }
    cluster.addSeat(
        new Seat(grant, application, allocate(ask, node, locality), ask.terms, receipt));
    int left = getOutstandingAsksCount(ask.key);
    if (left == 0 && !changedKeys.contains(ask.key)) {
      forget(ask);
    } else if (left >= MAX_WAITING) {
      noteChange(ask.key);
    }
    return true;
  }

  private boolean isStillWanted(Ask ask, AppPlacementAllocator<SchedulerNode> table) {
    if (isStopped() || getOutstandingAsksCount(ask.key) <= 0) {
      return false;
    }
    return !changedKeys.contains(ask.key) || termsOf(ask.key, table).isLike(ask.terms);
  }

  private boolean isOpen(Node node, Ask ask) {
    return !node.isPaused()
        && Resources.fitsIn(ask.terms.size, node.getUnallocatedResource())
        && !isPlaceBlacklisted(node.getNodeName())
        && !isPlaceBlacklisted(node.getRackName());
  }

  private RMContainer allocate(Ask ask, Node node, NodeType locality) {
    Terms terms = ask.terms;
    ContainerId id = ContainerId.newContainerId(getApplicationAttemptId(), getNewContainerId());
    Container granted =
        Container.newInstance(
            id, node.getNodeID(), node.getHttpAddress(), terms.size, terms.priority, null);
    granted.setAllocationRequestId(ask.key.getAllocationRequestId());
    granted.setAllocationTags(terms.tags);
    // Its label is its home, which its NodeManager hands back to a new ResourceManager.
    RMContainerImpl container =
        new RMContainerImpl(
            granted,
            ask.key,
            getApplicationAttemptId(),
            node.getNodeID(),
            getUser(),
            rmContext,
            terms.home);
    container.setQueueName(getQueueName());
    writeLock.lock();
    try {
      liveContainers.put(id, container);
      newlyAllocatedContainers.add(container);
      container.setContainerRequest(appSchedulingInfo.allocate(locality, node, ask.key, container));
      attemptResourceUsage.incUsed(node.getPartition(), terms.size);
      node.allocateContainer(container);
      container.handle(new RMContainerEvent(id, RMContainerEventType.START));
    } finally {
      writeLock.unlock();
    }
    audit(RMAuditLogger.AuditConstants.ALLOC_CONTAINER, container, node);
    return container;
  }

  /** Returns false if it had ended already. */
  boolean complete(
      RMContainer container, Node node, ContainerStatus status, RMContainerEventType how) {
    ContainerId id = container.getContainerId();
    writeLock.lock();
    try {
      if (liveContainers.remove(id) == null) {
        return false;
      }
      warned.remove(id);
      newlyAllocatedContainers.remove(container);
      container.handle(new RMContainerFinishedEvent(id, status, how));
      queue
          .getMetrics()
          .releaseResources(node.getPartition(), getUser(), 1, container.getAllocatedResource());
      attemptResourceUsage.decUsed(node.getPartition(), container.getAllocatedResource());
      lastMemoryAggregateAllocationUpdateTime = -1;
    } finally {
      writeLock.unlock();
    }
    audit(RMAuditLogger.AuditConstants.RELEASE_CONTAINER, container, node);
    return true;
  }

  private void audit(String what, RMContainer container, Node node) {
    String label = node.getPartition().isEmpty() ? null : node.getPartition();
    RMAuditLogger.logSuccess(
        getUser(),
        what,
        "SchedulerApp",
        getApplicationId(),
        container.getContainerId(),
        container.getAllocatedResource(),
        getQueueName(),
        label);
  }

  @Override
  public boolean recoverContainer(SchedulerNode node, RMContainer container) {
    boolean isRunning = super.recoverContainer(node, container);
    if (isRunning && container.getExecutionType() == ExecutionType.GUARANTEED) {
      cluster.recover(application, container);
    }
    return isRunning;
  }

  /** Moves a container's use from one label to another. */
  void rebook(RMContainer container, String from, String to) {
    if (!liveContainers.containsKey(container.getContainerId())
        || container.getExecutionType() != ExecutionType.GUARANTEED
        || Objects.equals(from, to)) {
      return;
    }
    Resource size = container.getAllocatedResource();
    queue.getMetrics().releaseResources(from, getUser(), 1, size);
    queue.getMetrics().allocateResources(to, getUser(), 1, size, false);
    attemptResourceUsage.decUsed(from, size);
    attemptResourceUsage.incUsed(to, size);
  }

  /** A container that is warned is in each answer's preemption message. */
  void setWarned(ContainerId container, boolean isWarned) {
    if (isWarned && liveContainers.containsKey(container)) {
      warned.add(container);
    } else {
      warned.remove(container);
    }
  }

  /** For a request that can never be met. */
  void fail(String cause) {
    String diagnostics = "A request can never be met: " + cause;
    cluster.tell(
        new RMAppAttemptEvent(getApplicationAttemptId(), RMAppAttemptEventType.FAIL, diagnostics));
  }

  /** Null clears them. */
  void setDiagnostics(String text) {
    record.updateAMLaunchDiagnostics(text);
  }

  Allocation pullAllocation() {
    List<Container> containers = pullNewlyAllocatedContainers();
    List<Container> ofPreviousAttempts = pullPreviousAttemptContainers();
    Set<ContainerId> toGiveBack = warned.isEmpty() ? null : new HashSet<>(warned);
    setApplicationHeadroomForMetrics(getHeadroom());
    return new Allocation(
        containers,
        getHeadroom(),
        toGiveBack,
        null,
        null,
        pullUpdatedNMTokens(),
        null,
        null,
        null,
        null,
        ofPreviousAttempts,
        null);
  }
}
