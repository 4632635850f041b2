<!-- Hides the file of this name in Hadoop's test jars. -->
<configuration/>
