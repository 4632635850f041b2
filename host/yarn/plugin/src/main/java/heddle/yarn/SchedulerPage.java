package heddle.yarn;

import com.google.inject.Inject;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import org.apache.hadoop.yarn.api.records.Resource;
import org.apache.hadoop.yarn.api.records.ResourceInformation;
import org.apache.hadoop.yarn.server.resourcemanager.ResourceManager;
import org.apache.hadoop.yarn.server.resourcemanager.scheduler.ResourceUsage;
import org.apache.hadoop.yarn.server.resourcemanager.scheduler.SchedulerApplication;
import org.apache.hadoop.yarn.server.resourcemanager.webapp.MetricsOverviewTable;
import org.apache.hadoop.yarn.server.resourcemanager.webapp.RMAppsBlock;
import org.apache.hadoop.yarn.server.resourcemanager.webapp.RmView;
import org.apache.hadoop.yarn.util.resource.Resources;
import org.apache.hadoop.yarn.webapp.SubView;
import org.apache.hadoop.yarn.webapp.hamlet2.Hamlet;
import org.apache.hadoop.yarn.webapp.view.HtmlBlock;

/** The ResourceManager's page {@code /cluster/scheduler}. */
public class SchedulerPage extends RmView {
  @Override
  protected Class<? extends SubView> content() {
    return QueuesBlock.class;
  }

  /** The cluster's figures, the queues, and the applications. Hamlet escapes all text. */
  public static class QueuesBlock extends HtmlBlock {
    private static final String[] COLUMNS = {
      "Queue", "State", "Guarantee", "Limit", "Used", "Applications"
    };

    private final HeddleScheduler scheduler;

    @Inject
    QueuesBlock(ViewContext context, ResourceManager manager) {
      super(context);
      scheduler = (HeddleScheduler) manager.getResourceScheduler();
    }

    @Override
    protected void render(Block html) {
      html.__(MetricsOverviewTable.class);
      String dashboard = scheduler.link().dashboard();
      if (dashboard == null) {
        html.p().b("Heddle is down, and is being started again. Running containers go on.").__();
      } else {
        html.p()
            .__(
                "Loans, policies and the reasons for waiting are on Heddle's dashboard, which"
                    + " listens at "
                    + asReachable(dashboard)
                    + ".")
            .__();
      }
      Hamlet.TABLE<Hamlet> table = html.h3("Queues").table("#queues").$class("info");
      Hamlet.TR<Hamlet.TABLE<Hamlet>> head = table.tr();
      for (String column : COLUMNS) {
        head.th().$class("ui-state-default").__(column).__();
      }
      head.__();
      Map<HeddleQueue, Use> uses = uses();
      scheduler.queues().root.children.forEach(queue -> addRows(table, queue, uses));
      table.__();
      html.__(RMAppsBlock.class);
    }

    /** Nobody can browse to a wildcard address, but the binary runs on this page's own host. */
    private String asReachable(String url) {
      String host = "//" + request().getServerName() + ":";
      return url.replace("//0.0.0.0:", host).replace("//[::]:", host);
    }

    private static void addRows(
        Hamlet.TABLE<Hamlet> table, HeddleQueue queue, Map<HeddleQueue, Use> uses) {
      QueueSettings settings = queue.settings;
      Use use = uses.getOrDefault(queue, new Use());
      table
          .tr()
          .td(queue.path)
          .td(settings.isStopped ? "stopped" : "running")
          .td(describe(settings.guarantee))
          .td(describe(settings.limit))
          .td(describe(use.byLabel))
          .td(String.valueOf(use.applications))
          .__();
      queue.children.forEach(child -> addRows(table, child, uses));
    }

    /** A parent's includes its children's. */
    private Map<HeddleQueue, Use> uses() {
      Map<HeddleQueue, Use> uses = new HashMap<>();
      for (SchedulerApplication<Attempt> application :
          scheduler.getSchedulerApplications().values()) {
        Attempt attempt = application.getCurrentAppAttempt();
        for (HeddleQueue queue = (HeddleQueue) application.getQueue();
            queue != null;
            queue = queue.parent) {
          uses.computeIfAbsent(queue, unused -> new Use()).add(attempt);
        }
      }
      return uses;
    }

    private static String describe(Map<String, Resource> byLabel) {
      List<String> parts = new ArrayList<>();
      byLabel.forEach(
          (label, resource) -> {
            List<String> amounts = new ArrayList<>();
            for (ResourceInformation each : resource.getResources()) {
              if (each.getValue() > 0 && each.getValue() != Integer.MAX_VALUE) {
                amounts.add(
                    each.getValue()
                        + each.getUnits()
                        + " "
                        + each.getName().replace("memory-mb", "memory"));
              }
            }
            if (!amounts.isEmpty()) {
              parts.add((label.isEmpty() ? "" : label + ": ") + String.join(", ", amounts));
            }
          });
      return String.join("; ", parts);
    }
  }

  /** What a queue's applications have, by the label of the nodes. */
  private static final class Use {
    final Map<String, Resource> byLabel = new TreeMap<>();
    int applications;

    void add(Attempt attempt) {
      applications++;
      if (attempt == null) {
        return;
      }
      ResourceUsage usage = attempt.getAppAttemptResourceUsage();
      for (String label : new ArrayList<>(usage.getExistingNodeLabels())) {
        byLabel.merge(label, usage.getUsed(label), Resources::add);
      }
    }
  }
}
