package heddle.rig;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.node.ObjectNode;
import java.lang.reflect.UndeclaredThrowableException;
import java.security.PrivilegedExceptionAction;
import java.util.Comparator;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import java.util.TreeMap;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.security.UserGroupInformation;
import org.apache.hadoop.yarn.api.protocolrecords.AllocateResponse;
import org.apache.hadoop.yarn.api.records.ApplicationId;
import org.apache.hadoop.yarn.api.records.ApplicationReport;
import org.apache.hadoop.yarn.api.records.ApplicationSubmissionContext;
import org.apache.hadoop.yarn.api.records.Container;
import org.apache.hadoop.yarn.api.records.ContainerId;
import org.apache.hadoop.yarn.api.records.ContainerLaunchContext;
import org.apache.hadoop.yarn.api.records.ContainerStatus;
import org.apache.hadoop.yarn.api.records.ExecutionTypeRequest;
import org.apache.hadoop.yarn.api.records.FinalApplicationStatus;
import org.apache.hadoop.yarn.api.records.PreemptionContainer;
import org.apache.hadoop.yarn.api.records.Priority;
import org.apache.hadoop.yarn.api.records.Resource;
import org.apache.hadoop.yarn.api.records.ResourceSizing;
import org.apache.hadoop.yarn.api.records.SchedulingRequest;
import org.apache.hadoop.yarn.client.ClientRMProxy;
import org.apache.hadoop.yarn.client.api.AMRMClient;
import org.apache.hadoop.yarn.client.api.NMClient;
import org.apache.hadoop.yarn.client.api.NMTokenCache;
import org.apache.hadoop.yarn.client.api.YarnClient;
import org.apache.hadoop.yarn.util.Records;
import org.apache.hadoop.yarn.util.constraint.PlacementConstraintParser;
import org.apache.hadoop.yarn.util.resource.Resources;

/** An unmanaged master on Hadoop's own client library. It launches each container that it gets. */
final class Master {
  private final YarnClient yarn = YarnClient.createYarnClient();
  private final AMRMClient<AMRMClient.ContainerRequest> manager = AMRMClient.createAMRMClient();
  private final NMClient nodes = NMClient.createNMClient();
  private final UserGroupInformation user = UserGroupInformation.getCurrentUser();
  private final ApplicationId id;
  private final Thread heartbeat = new Thread(this::keepBeating);

  /** By the id of the request. */
  private final Map<Long, String> commands = new HashMap<>();

  /** What it has heard of each container. */
  private final Map<ContainerId, ObjectNode> containers = new TreeMap<>();

  private Resource headroom = Resources.none();
  private String failure;
  private volatile boolean isFinishing;

  Master(Configuration conf, JsonNode command) throws Exception {
    yarn.init(conf);
    yarn.start();
    ApplicationSubmissionContext submission =
        yarn.createApplication().getApplicationSubmissionContext();
    submission.setApplicationName(command.get("name").asText());
    submission.setQueue(command.path("queue").asText("default"));
    submission.setUnmanagedAM(true);
    submission.setKeepContainersAcrossApplicationAttempts(true);
    submission.setAMContainerSpec(Records.newRecord(ContainerLaunchContext.class));
    id = yarn.submitApplication(submission);
    while (yarn.getAMRMToken(id) == null) {
      Thread.sleep(50);
    }
    var token = yarn.getAMRMToken(id);
    token.setService(ClientRMProxy.getAMRMTokenService(conf));
    user.addToken(token);
    var tokens = new NMTokenCache();
    manager.setNMTokenCache(tokens);
    manager.init(conf);
    manager.start();
    manager.registerApplicationMaster("", 0, "");
    nodes.setNMTokenCache(tokens);
    nodes.init(conf);
    nodes.start();
    heartbeat.setDaemon(true);
    heartbeat.start();
  }

  synchronized void ask(JsonNode ask) throws Exception {
    long requestId = commands.size() + 1;
    commands.put(requestId, ask.path("command").asText("sleep 3600"));
    Resource size = Resource.newInstance(ask.path("memory").asLong(128), 1);
    for (String name : (Iterable<String>) ask.path("resources")::fieldNames) {
      size.setResourceValue(name, ask.get("resources").get(name).asLong());
    }
    int count = ask.path("count").asInt(1);
    Priority priority = Priority.newInstance(ask.path("priority").asInt(1));
    if (ask.has("tag")) {
      var request =
          SchedulingRequest.newBuilder()
              .allocationRequestId(requestId)
              .priority(ask.path("priority").isNull() ? null : priority)
              .executionType(ExecutionTypeRequest.newInstance())
              .allocationTags(Set.of(ask.get("tag").asText()))
              .resourceSizing(ResourceSizing.newInstance(count, size));
      if (ask.has("constraint")) {
        request.placementConstraintExpression(
            PlacementConstraintParser.parseExpression(ask.get("constraint").asText()).build());
      }
      manager.addSchedulingRequests(List.of(request.build()));
      return;
    }
    // Each item of `hosts` is the list for one container.
    for (int index = 0; index < count; index++) {
      manager.addContainerRequest(
          AMRMClient.ContainerRequest.newBuilder()
              .capability(size)
              .priority(priority)
              .allocationRequestId(requestId)
              .nodes(orNull(ask.path("hosts").get(index)))
              .racks(orNull(ask.get("racks")))
              .relaxLocality(ask.path("relax").asBoolean(true))
              .nodeLabelsExpression(ask.path("label").textValue())
              .build());
    }
  }

  private static String[] orNull(JsonNode names) {
    return names == null ? null : Client.texts(names).toArray(String[]::new);
  }

  void blacklist(List<String> additions, List<String> removals) {
    manager.updateBlacklist(additions, removals);
  }

  void finish() throws Exception {
    isFinishing = true;
    heartbeat.join();
    user.doAs(
        (PrivilegedExceptionAction<?>)
            () -> {
              manager.unregisterApplicationMaster(FinalApplicationStatus.SUCCEEDED, "", "");
              return null;
            });
  }

  ObjectNode describe() throws Exception {
    ApplicationReport report = yarn.getApplicationReport(id);
    ObjectNode state =
        Client.JSON.createObjectNode().put("id", id.toString()).put("queue", report.getQueue());
    state
        .put("state", report.getYarnApplicationState().name())
        .put("diagnostics", report.getDiagnostics());
    synchronized (this) {
      state.put("headroom", headroom.getMemorySize()).put("failure", failure);
      state
          .putArray("containers")
          .addAll(containers.values().stream().map(ObjectNode::deepCopy).toList());
    }
    return state;
  }

  private void keepBeating() {
    try {
      while (!isFinishing) {
        user.doAs((PrivilegedExceptionAction<?>) this::beat);
        Thread.sleep(200);
      }
    } catch (Exception end) {
      synchronized (this) {
        failure = (end instanceof UndeclaredThrowableException ? end.getCause() : end).toString();
      }
    }
  }

  private Void beat() throws Exception {
    AllocateResponse answer = manager.allocate(0);
    for (Container container : answer.getAllocatedContainers()) {
      launch(container);
    }
    synchronized (this) {
      headroom = Objects.requireNonNullElse(answer.getAvailableResources(), headroom);
      if (answer.getPreemptionMessage() != null) {
        for (PreemptionContainer warned :
            answer.getPreemptionMessage().getStrictContract().getContainers()) {
          stateOf(warned.getId()).put("warned", true);
        }
      }
      for (ContainerStatus status : answer.getCompletedContainersStatuses()) {
        stateOf(status.getContainerId())
            .put("exit", status.getExitStatus())
            .put("diagnostics", status.getDiagnostics());
      }
    }
    return null;
  }

  private synchronized void launch(Container container) throws Exception {
    long requestId = container.getAllocationRequestId();
    String host = container.getNodeId().getHost();
    // The one that has named the host, if any has.
    Comparator<AMRMClient.ContainerRequest> byHost =
        Comparator.comparing(it -> it.getNodes() != null && it.getNodes().contains(host));
    if (container.getAllocationTags().isEmpty()) {
      manager.getMatchingRequests(requestId).stream()
          .max(byHost)
          .ifPresent(manager::removeContainerRequest);
    }
    var launch = Records.newRecord(ContainerLaunchContext.class);
    launch.setCommands(List.of(commands.get(requestId)));
    nodes.startContainer(container, launch);
    stateOf(container.getId()).put("node", host).put("request", requestId);
  }

  private ObjectNode stateOf(ContainerId container) {
    return containers.computeIfAbsent(
        container, it -> Client.JSON.createObjectNode().put("id", it.toString()));
  }
}
