package heddle.yarn;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.node.ArrayNode;
import com.fasterxml.jackson.databind.node.JsonNodeFactory;
import com.fasterxml.jackson.databind.node.ObjectNode;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collection;
import java.util.List;
import java.util.Objects;
import java.util.TreeSet;
import org.apache.hadoop.security.UserGroupInformation;
import org.apache.hadoop.yarn.api.records.NodeAttributeOpCode;
import org.apache.hadoop.yarn.api.records.Resource;
import org.apache.hadoop.yarn.api.records.ResourceInformation;
import org.apache.hadoop.yarn.api.resource.PlacementConstraint;
import org.apache.hadoop.yarn.api.resource.PlacementConstraint.AbstractConstraint;
import org.apache.hadoop.yarn.api.resource.PlacementConstraint.And;
import org.apache.hadoop.yarn.api.resource.PlacementConstraint.Or;
import org.apache.hadoop.yarn.api.resource.PlacementConstraint.SingleConstraint;
import org.apache.hadoop.yarn.api.resource.PlacementConstraint.TargetExpression;
import org.apache.hadoop.yarn.api.resource.PlacementConstraintTransformations.SingleConstraintTransformer;
import org.apache.hadoop.yarn.util.UnitsConversionUtil;
import org.apache.hadoop.yarn.util.resource.ResourceUtils;

/** The parts of messages. {@code protocol.rs} in the driver has their forms. */
final class Json {
  private Json() {}

  static ObjectNode object() {
    return JsonNodeFactory.instance.objectNode();
  }

  static ArrayNode list() {
    return JsonNodeFactory.instance.arrayNode();
  }

  static ArrayNode list(Collection<String> texts) {
    ArrayNode list = list();
    texts.forEach(list::add);
    return list;
  }

  /** Null for null. */
  static List<String> texts(JsonNode list) {
    if (!list.isArray()) {
      return null;
    }
    List<String> texts = new ArrayList<>();
    list.forEach(text -> texts.add(text.asText()));
    return texts;
  }

  static ObjectNode message(String kind, JsonNode body) {
    return object().set(kind, body);
  }

  /** It may wait for a directory service, so do not hold the lock. */
  static ObjectNode submitter(String user, String queue) {
    List<String> groups =
        Arrays.asList(UserGroupInformation.createRemoteUser(user).getGroupNames());
    return object().put("user", user).put("queue", queue).set("groups", list(groups));
  }

  static ObjectNode amounts(Resource resource) {
    ObjectNode amounts = object();
    for (ResourceInformation each : resource.getResources()) {
      if (each.getValue() > 0) {
        amounts.put(each.getName(), each.getValue() + each.getUnits());
      }
    }
    return amounts;
  }

  /** From amounts without units. One that is left out is {@code absent}. */
  static Resource resource(JsonNode wholes, long absent) {
    Resource resource = Resource.newInstance(0, 0);
    for (ResourceInformation type : ResourceUtils.getResourceTypesArray()) {
      JsonNode whole = wholes.get(type.getName());
      long value =
          whole == null ? absent : UnitsConversionUtil.convert("", type.getUnits(), whole.asLong());
      resource.setResourceValue(type.getName(), value);
    }
    return resource;
  }

  static ObjectNode constraint(PlacementConstraint constraint) {
    return constraint(new SingleConstraintTransformer(constraint).transform().getConstraintExpr());
  }

  private static ObjectNode constraint(AbstractConstraint constraint) {
    ArrayNode parts = list();
    if (constraint instanceof SingleConstraint) {
      SingleConstraint single = (SingleConstraint) constraint;
      single.getTargetExpressions().forEach(target -> parts.add(target(single, target)));
      return message("all", parts);
    }
    if (constraint instanceof And) {
      ((And) constraint).getChildren().forEach(child -> parts.add(constraint(child)));
      return message("all", parts);
    }
    if (constraint instanceof Or) {
      ((Or) constraint).getChildren().forEach(child -> parts.add(constraint(child)));
      return message("any", parts);
    }
    return object().put("other", constraint.getClass().getSimpleName());
  }

  private static ObjectNode target(SingleConstraint constraint, TargetExpression target) {
    String key = Objects.toString(target.getTargetKey(), "");
    ArrayNode values = list();
    if (target.getTargetValues() != null) {
      new TreeSet<>(target.getTargetValues()).forEach(values::add);
    }
    switch (target.getTargetType()) {
      case ALLOCATION_TAG:
        ObjectNode tags =
            object()
                .put("scope", Objects.toString(constraint.getScope(), ""))
                .put("namespace", key);
        tags.put("min", constraint.getMinCardinality()).put("max", constraint.getMaxCardinality());
        return message("tags", tags.set("tags", values));
      case NODE_ATTRIBUTE:
        boolean isNegated = constraint.getNodeAttributeOpCode() == NodeAttributeOpCode.NE;
        return message(
            "attribute", object().put("key", key).put("negated", isNegated).set("values", values));
      default:
        return object().put("other", "target of the type " + target.getTargetType());
    }
  }
}
