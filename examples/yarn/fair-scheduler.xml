<?xml version="1.0"?>
<allocations>
  <defaultQueueSchedulingPolicy>drf</defaultQueueSchedulingPolicy>
  <defaultMinSharePreemptionTimeout>60</defaultMinSharePreemptionTimeout>
  <userMaxAppsDefault>20</userMaxAppsDefault>
  <queue name="root">
    <aclSubmitApps> </aclSubmitApps>
    <aclAdministerApps> ops</aclAdministerApps>
    <queue name="production">
      <weight>3</weight>
      <maxResources>80%</maxResources>
      <aclSubmitApps>etl analysts</aclSubmitApps>
      <queue name="nightly">
        <minResources>65536 mb, 16 vcores</minResources>
        <schedulingPolicy>fifo</schedulingPolicy>
        <allowPreemptionFrom>false</allowPreemptionFrom>
      </queue>
      <queue name="reports">
        <maxResources>40% memory, 20% cpu</maxResources>
        <maxRunningApps>10</maxRunningApps>
        <maxAMShare>0.2</maxAMShare>
      </queue>
    </queue>
    <queue name="users" type="parent">
      <aclSubmitApps>*</aclSubmitApps>
      <maxChildResources>memory-mb=32768, vcores=8</maxChildResources>
    </queue>
  </queue>
  <queuePlacementPolicy>
    <rule name="specified" create="false"/>
    <rule name="nestedUserQueue">
      <rule name="default" queue="users"/>
    </rule>
  </queuePlacementPolicy>
</allocations>
