package heddle;

import java.util.ArrayList;
import java.util.List;
import java.util.Set;
import java.util.TreeSet;
import org.apache.hadoop.yarn.api.protocolrecords.AllocateRequest;
import org.apache.hadoop.yarn.api.records.ApplicationId;
import org.apache.hadoop.yarn.api.records.ApplicationSubmissionContext;
import org.apache.hadoop.yarn.api.records.ContainerLaunchContext;
import org.apache.hadoop.yarn.api.records.ExecutionTypeRequest;
import org.apache.hadoop.yarn.api.records.Priority;
import org.apache.hadoop.yarn.api.records.Resource;
import org.apache.hadoop.yarn.api.records.ResourceBlacklistRequest;
import org.apache.hadoop.yarn.api.records.ResourceRequest;
import org.apache.hadoop.yarn.api.records.ResourceSizing;
import org.apache.hadoop.yarn.api.records.SchedulingRequest;
import org.apache.hadoop.yarn.util.Records;
import org.apache.hadoop.yarn.util.constraint.PlacementConstraintParseException;
import org.apache.hadoop.yarn.util.constraint.PlacementConstraintParser;

/** What a job's master would send. */
final class Requests {
  private static final Priority PRIORITY = Priority.newInstance(1);

  private Requests() {}

  static ApplicationSubmissionContext application(ApplicationId id, Case.Job job) {
    var application = Records.newRecord(ApplicationSubmissionContext.class);
    application.setApplicationId(id);
    application.setQueue(job.queue().equals("default") ? "default" : "root." + job.queue());
    application.setUnmanagedAM(true);
    application.setAMContainerSpec(Records.newRecord(ContainerLaunchContext.class));
    return application;
  }

  static AllocateRequest of(Case.Job job) throws PlacementConstraintParseException {
    var request =
        AllocateRequest.newBuilder()
            .resourceBlacklistRequest(
                ResourceBlacklistRequest.newInstance(job.blacklist(), List.of()));
    return (job.tag() == null
            ? request.askList(table(job))
            : request.schedulingRequests(List.of(tagged(job))))
        .build();
  }

  /** The entries that YARN's client library makes for hard locality, or for none. */
  private static List<ResourceRequest> table(Case.Job job) {
    List<ResourceRequest> table = new ArrayList<>();
    Set<String> racks = new TreeSet<>(job.racks());
    for (String host : job.hosts()) {
      table.add(entry(job, host, true));
      racks.add(Racks.BY_HOST.get(host));
    }
    racks.forEach(rack -> table.add(entry(job, "/" + rack, job.racks().contains(rack))));
    ResourceRequest anywhere = entry(job, ResourceRequest.ANY, table.isEmpty());
    anywhere.setNodeLabelExpression(job.label());
    table.add(anywhere);
    return table;
  }

  private static ResourceRequest entry(Case.Job job, String place, boolean isOpen) {
    return ResourceRequest.newInstance(PRIORITY, place, size(job), job.count(), isOpen);
  }

  private static SchedulingRequest tagged(Case.Job job) throws PlacementConstraintParseException {
    var request =
        SchedulingRequest.newBuilder()
            .priority(PRIORITY)
            .executionType(ExecutionTypeRequest.newInstance())
            .allocationTags(Set.of(job.tag()))
            .resourceSizing(ResourceSizing.newInstance(job.count(), size(job)));
    if (job.constraint() != null) {
      request.placementConstraintExpression(
          PlacementConstraintParser.parseExpression(job.constraint()).build());
    }
    return request.build();
  }

  private static Resource size(Case.Job job) {
    return Resource.newInstance(job.memory(), job.vcores());
  }
}
