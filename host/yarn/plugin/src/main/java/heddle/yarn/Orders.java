package heddle.yarn;

import com.fasterxml.jackson.databind.JsonNode;
import org.apache.hadoop.yarn.server.resourcemanager.scheduler.SchedulerUtils;

/** Carries out what the binary has decided. Hold the lock for all of it. */
final class Orders {
  private final HeddleScheduler scheduler;
  private final Cluster cluster;
  private final Queues queues;

  Orders(HeddleScheduler scheduler, Cluster cluster, Queues queues) {
    this.scheduler = scheduler;
    this.cluster = cluster;
    this.queues = queues;
  }

  void carryOut(JsonNode order) {
    String kind = order.fieldNames().next();
    JsonNode body = order.get(kind);
    switch (kind) {
      case "grant":
        grant(body);
        break;
      case "evict":
        evict(body);
        break;
      case "queues":
        queues.replace(body);
        cluster.clearUpQueues();
        cluster.refreshQueues();
        break;
      case "answer":
        if (body.hasNonNull("queue")) {
          queues.expect(body.get("queue"));
        }
        cluster.changes.questions.answer(body);
        break;
      default:
        Application application = cluster.application(body.get("application").asText());
        if (application != null) {
          inform(application, kind, body);
        }
    }
  }

  private void grant(JsonNode grant) {
    long id = grant.get("id").asLong();
    cluster.noteGrant(id);
    Application application = cluster.application(grant.get("application").asText());
    Attempt attempt = application == null ? null : application.getCurrentAppAttempt();
    Node node = cluster.nodes.get(grant.get("node").asText());
    if (attempt == null || !attempt.use(id, grant.get("ask").asInt(), node, grant.get("receipt"))) {
      cluster.changes.noteEnd(id);
    }
  }

  private void evict(JsonNode order) {
    Seat seat = cluster.seat(order.get("id").asLong());
    if (seat == null) {
      return;
    }
    seat.eviction = order.get("eviction");
    cluster.setWarned(seat.container, !seat.eviction.isNull());
    if (seat.eviction.path("now").asBoolean()) {
      String reason = seat.eviction.get("reason").asText();
      scheduler.preempt(
          seat.container, SchedulerUtils.PREEMPTED_CONTAINER + ", for the reason `" + reason + "`");
    }
  }

  private void inform(Application application, String kind, JsonNode body) {
    String cause = body.path("cause").textValue();
    Attempt attempt = application.getCurrentAppAttempt();
    switch (kind) {
      case "headroom":
        application.setHeadroom(Json.resource(body.get("resources"), 0));
        break;
      case "hindered":
        application.isHindered = true;
        application.setDiagnostics("It gets no containers: " + cause);
        break;
      case "waiting":
        application.setDiagnostics(cause);
        break;
      case "fail":
        if (attempt != null && attempt.hasAsk(body.get("ask").asInt())) {
          attempt.fail(cause);
        }
        break;
      default:
        throw new IllegalArgumentException("There is no order `" + kind + "`");
    }
  }
}
