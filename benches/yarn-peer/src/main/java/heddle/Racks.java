package heddle;

import java.util.List;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import org.apache.hadoop.net.CachedDNSToSwitchMapping;

/**
 * Gives each host its rack. Hadoop wraps any other kind of mapping in one that looks names up in
 * DNS.
 */
public final class Racks extends CachedDNSToSwitchMapping {
  static final Map<String, String> BY_HOST = new ConcurrentHashMap<>();

  /** Hadoop makes it by its class's name. */
  public Racks() {
    super(null);
  }

  @Override
  public List<String> resolve(List<String> hosts) {
    return hosts.stream().map(host -> "/" + BY_HOST.getOrDefault(host, "default-rack")).toList();
  }
}
