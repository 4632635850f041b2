<?xml version="1.0"?>
<!-- Three teams. Research and analytics have each bought nodes, which carry their labels. -->
<configuration>
  <property>
    <name>yarn.scheduler.capacity.resource-calculator</name>
    <value>org.apache.hadoop.yarn.util.resource.DominantResourceCalculator</value>
  </property>
  <property><name>yarn.scheduler.capacity.maximum-am-resource-percent</name><value>0.2</value></property>
  <property><name>yarn.scheduler.capacity.root.queues</name><value>default,research,analytics</value></property>
  <property><name>yarn.scheduler.capacity.queue-mappings</name><value>u:trainer:research,u:reporter:analytics</value></property>

  <property><name>yarn.scheduler.capacity.root.default.capacity</name><value>80</value></property>
  <property><name>yarn.scheduler.capacity.root.default.accessible-node-labels</name><value> </value></property>
  <property><name>yarn.scheduler.capacity.root.default.user-limit-factor</name><value>2</value></property>

  <property><name>yarn.scheduler.capacity.root.research.capacity</name><value>10</value></property>
  <property><name>yarn.scheduler.capacity.root.research.accessible-node-labels</name><value>lab</value></property>
  <property><name>yarn.scheduler.capacity.root.research.accessible-node-labels.lab.capacity</name><value>100</value></property>
  <property><name>yarn.scheduler.capacity.root.research.default-node-label-expression</name><value>lab</value></property>

  <property><name>yarn.scheduler.capacity.root.analytics.capacity</name><value>10</value></property>
  <property><name>yarn.scheduler.capacity.root.analytics.accessible-node-labels</name><value>batch</value></property>
  <property><name>yarn.scheduler.capacity.root.analytics.accessible-node-labels.batch.capacity</name><value>100</value></property>
  <property><name>yarn.scheduler.capacity.root.analytics.default-node-label-expression</name><value>batch</value></property>
  <property><name>yarn.scheduler.capacity.root.analytics.ordering-policy</name><value>fair</value></property>
</configuration>
